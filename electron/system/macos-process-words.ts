// A process's exact arguments and variables on macOS, from the kernel call that `ps` uses before it joins them with spaces.
export interface ProcessWords {
  args: string[];
  variables: string[];
}

const CTL_KERN = 1;
const KERN_ARGMAX = 8;
const KERN_PROCARGS2 = 49;
const INT_BYTES = 4;

type Sysctl = (name: Int32Array, parts: number, out: Buffer, length: number[], input: null, size: 0) => number;

/** The count of arguments, the program's path, zeros as padding, and then the arguments and the variables. */
function parseProcargs(bytes: Buffer): ProcessWords {
  const words = bytes
    .toString('utf8', INT_BYTES)
    .replace(/^[^\0]*\0+/, '')
    .split('\0');
  const args = words.splice(0, bytes.readInt32LE());
  return { args, variables: words.filter(Boolean) };
}

/** The function that is returned gives undefined for a process that has ended, or is another user's. */
export async function openMacosProcessWords(
  library = '/usr/lib/libSystem.B.dylib',
): Promise<(pid: number) => ProcessWords | undefined> {
  const koffi = await import('koffi');
  const sysctl: Sysctl = koffi
    .load(library)
    .func('int sysctl(int *, unsigned int, _Out_ void *, _Inout_ size_t *, void *, size_t)');
  const read = (buffer: Buffer, ...name: number[]): Buffer | undefined => {
    const length = [buffer.length];
    const code = sysctl(Int32Array.from(name), name.length, buffer, length, null, 0);
    return code === 0 ? buffer.subarray(0, length[0]) : undefined;
  };
  // The kernel refuses a larger buffer, and fills a smaller one with only the end.
  const mostBytes = read(Buffer.alloc(INT_BYTES), CTL_KERN, KERN_ARGMAX)?.readInt32LE();
  if (!mostBytes) throw new Error('The kernel did not say how long a command line may be.');
  const buffer = Buffer.alloc(mostBytes);
  return (pid) => {
    const bytes = read(buffer, CTL_KERN, KERN_PROCARGS2, pid);
    return bytes && parseProcargs(bytes);
  };
}
