/* Aligned vectors between memory and arrays of words. OpenCL C 1.2 has no generic pointers, so
 * local memory has functions of its own. */

static inline void spread_4_words(uint *words, uint4 vector) {
  words[0] = vector.x, words[1] = vector.y, words[2] = vector.z, words[3] = vector.w;
}

static inline void spread_2_words(uint *words, uint2 vector) {
  words[0] = vector.x, words[1] = vector.y;
}

static inline void load_16_bytes(uint *words, global const void *from) {
  spread_4_words(words, *(global const uint4 *)from);
}

static inline void load_8_bytes(uint *words, global const void *from) {
  spread_2_words(words, *(global const uint2 *)from);
}

static inline void load_4_bytes(uint *words, global const void *from) {
  words[0] = *(global const uint *)from;
}

static inline void load_2_bytes(uint *words, global const void *from) {
  words[0] = *(global const ushort *)from;
}

static inline void load_1_bytes(uint *words, global const void *from) {
  words[0] = *(global const uchar *)from;
}

static inline void store_16_bytes(global void *to, const uint *words) {
  *(global uint4 *)to = (uint4)(words[0], words[1], words[2], words[3]);
}

static inline void store_8_bytes(global void *to, const uint *words) {
  *(global uint2 *)to = (uint2)(words[0], words[1]);
}

static inline void store_4_bytes(global void *to, const uint *words) {
  *(global uint *)to = words[0];
}

static inline void store_2_bytes(global void *to, const uint *words) {
  *(global ushort *)to = (ushort)words[0];
}

static inline void store_1_bytes(global void *to, const uint *words) {
  *(global uchar *)to = (uchar)words[0];
}

static inline void local_load_16_bytes(uint *words, local const void *from) {
  spread_4_words(words, *(local const uint4 *)from);
}

static inline void local_load_8_bytes(uint *words, local const void *from) {
  spread_2_words(words, *(local const uint2 *)from);
}

static inline void local_load_4_bytes(uint *words, local const void *from) {
  words[0] = *(local const uint *)from;
}

static inline void local_load_2_bytes(uint *words, local const void *from) {
  words[0] = *(local const ushort *)from;
}

static inline void local_load_1_bytes(uint *words, local const void *from) {
  words[0] = *(local const uchar *)from;
}

static inline void local_store_16_bytes(local void *to, const uint *words) {
  *(local uint4 *)to = (uint4)(words[0], words[1], words[2], words[3]);
}

static inline void local_store_8_bytes(local void *to, const uint *words) {
  *(local uint2 *)to = (uint2)(words[0], words[1]);
}

static inline void local_store_4_bytes(local void *to, const uint *words) {
  *(local uint *)to = words[0];
}

static inline void local_store_2_bytes(local void *to, const uint *words) {
  *(local ushort *)to = (ushort)words[0];
}

static inline uint load_nibble(global const uchar *bytes, long offset) {
  return bytes[offset >> 1] >> 4 * (int)(offset & 1);
}

static inline uint local_load_nibble(local const uchar *bytes, int offset) {
  return bytes[offset >> 1] >> 4 * (offset & 1);
}

/* Atomic, because other work-items may be writing the rest of the word. */
static inline void store_bits(global uint *word, uint mask, uint bits) {
  atomic_and(word, ~mask);
  atomic_or(word, bits & mask);
}

static inline void store_nibble(global uchar *bytes, long offset, uint value) {
  const int shift = 4 * (int)(offset & 7);
  store_bits((global uint *)bytes + (offset >> 3), 15u << shift, value << shift);
}

/* Of 16 nibbles that wait in a byte each, stores those from `first` up to `end`. */
static inline void store_some_nibbles(global void *to, local const void *from, int first, int end) {
  uint words[4];
  local_load_16_bytes(words, from);
  squeeze_nibbles(words);
#pragma unroll
  for (int i = 0; i < 2; i++) {
    const int low = max(first - 8 * i, 0), high = min(end - 8 * i, 8);
    if (low < high)
      store_bits((global uint *)to + i, ~0u >> 4 * (8 - high) & ~0u << 4 * low, words[i]);
  }
}

/* Packs the low halves of 16 bytes into the first 8. */
static inline void squeeze_nibbles(uint *words) {
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const uint pairs = (words[i] & 0x000f000f) | (words[i] >> 4 & 0x00f000f0);
    set_field(words, 16, i, (pairs | pairs >> 8) & 0xffff);
  }
}

/* Copies the first `bytes` of an aligned vector of 16. It may be under way until await_staged. */
static inline void stage_vector(local void *to, global const void *from, int bytes) {
  if (bytes == 16)
    *(local uint4 *)to = *(global const uint4 *)from;
  else
    for (int i = 0; i < bytes; i++)
      ((local uchar *)to)[i] = ((global const uchar *)from)[i];
}

/* Waits for this work-item's own copies. */
static inline void await_staged(void) {}
