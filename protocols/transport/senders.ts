import type { Cipher, Keyring } from '../host.ts';
import { MAX_MEMBERS } from '../settings.ts';
import { ANYONE, HEADER_BYTES, type Header } from './packet.ts';
import { ReplayWindow } from './replay-window.ts';

interface Sender {
  readonly cipher: Cipher;
  readonly shared: ReplayWindow;
  readonly direct: ReplayWindow;
}

const MAX_SENDERS = 2 * MAX_MEMBERS;

/** Opens packets. A sender is remembered only once a packet of its own has opened, so junk takes no memory. */
export class Senders {
  /** These are never forgotten, or their old packets could be replayed. */
  members: ReadonlySet<string> = new Set();
  private readonly known = new Map<string, Sender>();
  private readonly keyring: Keyring;

  constructor(keyring: Keyring) {
    this.keyring = keyring;
  }

  open(packet: Uint8Array, header: Header): Uint8Array | 'secret' | 'replayed' {
    const plain = packet.subarray(0, HEADER_BYTES);
    const sealed = packet.subarray(HEADER_BYTES);
    const known = this.known.get(header.sender);
    for (const cipher of known ? [known.cipher] : this.keyring.ciphersOf(header.sender)) {
      const body = cipher.open(plain, sealed);
      if (!body) continue;
      const sender = known ?? this.remember(header.sender, cipher);
      return (header.recipient === ANYONE ? sender.shared : sender.direct).accept(header.counter) ? body : 'replayed';
    }
    return 'secret';
  }

  private remember(id: string, cipher: Cipher): Sender {
    if (this.known.size >= MAX_SENDERS) {
      const strangers = [...this.known.keys()].filter((other) => !this.members.has(other));
      for (const other of strangers.slice(0, MAX_SENDERS / 8)) this.known.delete(other);
    }
    const sender = { cipher, shared: new ReplayWindow(), direct: new ReplayWindow() };
    this.known.set(id, sender);
    return sender;
  }
}
