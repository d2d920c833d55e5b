// macOS's sysctl, as far as it describes a process, answered from Linux's /proc.
#include <stdio.h>
#include <string.h>

enum { MOST_BYTES = 1 << 20 };

static size_t append(char *to, size_t used, int pid, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  FILE *file = fopen(path, "r");
  if (!file) return used;
  used += fread(to + used, 1, MOST_BYTES - used, file);
  fclose(file);
  return used;
}

int sysctl(int *name, unsigned parts, char *out, size_t *length, void *input, size_t size) {
  if (name[0] != 1 || input || size) return -1;
  if (parts == 2 && name[1] == 8 && *length >= sizeof(int)) {
    *(int *)out = MOST_BYTES;
    *length = sizeof(int);
    return 0;
  }
  if (parts != 3 || name[1] != 49 || *length != MOST_BYTES) return -1;
  static const char program[24] = "/My Tools/program";
  size_t start = sizeof(int) + sizeof program, end = append(out, start, name[2], "cmdline");
  if (end == start) return -1;
  memcpy(out + sizeof(int), program, sizeof program);
  *(int *)out = 0;
  for (size_t at = start; at < end; at++) *(int *)out += out[at] == 0;
  *length = append(out, end, name[2], "environ");
  return 0;
}
