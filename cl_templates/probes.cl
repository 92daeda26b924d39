// Kernels that try what each NVIDIA tier relies on. One group of 128 work-items runs on 160 zeroed
// words, and each work-item sets its own word to 1 if all went well.

// Multiplies matrices of ones, which first pass through the far end of 64 KiB of local memory.
uint probe_matrix_units(volatile local uint *large) {
  const int thread = get_local_id(0);
  large[16383 - thread] = 0x3c003c00;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint ones = large[16383 - (thread ^ 32)];
  float a = 0, b = 1, c = 2, d = 3;
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
               " {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
               : "+f"(a), "+f"(b), "+f"(c), "+f"(d)
               : "r"(ones));
  return a == 16 && b == 17 && c == 18 && d == 19;
}

kernel void probe_sm_80(global uint *words) {
  local uint large[16384];
  words[get_local_id(0)] = probe_matrix_units(large);
}

// A TMA descriptor is opaque, but one that holds an address is no longer all zeros.
uint probe_descriptor(global uint *descriptor) {
  asm volatile(
      "//@ tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" ::"l"(descriptor),
      "l"(descriptor)
      : "memory");
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
  uint bits = 0;
  for (int i = 0; i < 32; i++)
    bits |= ((volatile global uint *)descriptor)[i];
  return bits != 0;
}

kernel void probe_sm_90a(global uint *words) {
  local uint large[16384];
  uint works = probe_matrix_units(large);
  asm volatile("//@ wgmma.fence.sync.aligned;" ::: "memory");
  if (get_local_id(0) == 0)
    works &= probe_descriptor(words + 128);
  words[get_local_id(0)] = works;
}
