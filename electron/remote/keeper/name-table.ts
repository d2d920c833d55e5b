/** 198.18.0.0/15 is set aside for benchmarks, so no real server has one of these. */
const FIRST = 0xc6120000;
const SIZE = 2 ** 17;
const MOST_NAMES = 10_000;

/** Gives each name an address of its own, by which a connection is later known to be for that name. */
export class NameTable {
  /** The name that was used longest ago is first. */
  private readonly addresses = new Map<string, string>();
  private readonly names = new Map<string, string>();
  private next = 1;

  addressOf(name: string): string {
    const address = this.addresses.get(name) ?? this.unusedAddress();
    this.addresses.delete(name);
    this.addresses.set(name, address);
    this.names.set(address, name);
    if (this.addresses.size > MOST_NAMES) this.forgetOlderHalf();
    return address;
  }

  nameAt(address: string): string | undefined {
    const name = this.names.get(address);
    if (name) this.addressOf(name);
    return name;
  }

  private forgetOlderHalf(): void {
    for (const [name, address] of [...this.addresses].slice(0, MOST_NAMES / 2)) {
      this.addresses.delete(name);
      this.names.delete(address);
    }
  }

  /** Goes round the whole range before it gives an address out again, since a program may still have it. */
  private unusedAddress(): string {
    for (;;) {
      const bytes = Buffer.alloc(4);
      bytes.writeUInt32BE(FIRST + (this.next++ % SIZE));
      const address = bytes.join('.');
      if (!this.names.has(address)) return address;
    }
  }
}
