# Turns the files that it is given into initializers: {"name.cl", lines that end with NULL}.
function finish() {
  if (NR > 1)
    print "  NULL}},"
}

FNR == 1 {
  finish()
  name = FILENAME
  sub(/.*\//, "", name)
  printf "{\"%s\", (const char *const[]){\n", name
}

{
  escaped = ""
  for (i = 1; i <= length($0); i++) {
    character = substr($0, i, 1)
    escaped = escaped (index("\\\"?", character) ? "\\" : "") character
  }
  printf "  \"%s\",\n", escaped
}

END { finish() }
