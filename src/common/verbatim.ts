import { addExtension } from 'msgpackr';

/** MessagePack that is written out by hand, for the few values that msgpackr would change. */
export class Verbatim {
  readonly head: Uint8Array;
  readonly body: Uint8Array;
  /** False for an extension, which other decoders do not know. */
  readonly standard: boolean;

  private constructor(head: Uint8Array, body: Uint8Array, standard: boolean) {
    this.head = head;
    this.body = body;
    this.standard = standard;
  }

  /** msgpackr writes -0 as the integer 0. */
  static readonly NEGATIVE_ZERO = new Verbatim(Uint8Array.of(0xcb, 0x80), new Uint8Array(7), true);

  /** A `uint 64` value. msgpackr writes a number of over 32 bits as a float. */
  static unsigned(integer: number): Verbatim {
    return new Verbatim(
      Uint8Array.of(0xcf, ...bigEndian(integer / 2 ** 32)),
      Uint8Array.from(bigEndian(integer)),
      true,
    );
  }

  /** A `bin 32` value. */
  static binary(bytes: Uint8Array): Verbatim {
    return new Verbatim(Uint8Array.of(0xc6, ...bigEndian(bytes.length)), bytes, true);
  }

  /** An `ext 32` value, whose data is `prefix` and then `bytes`. */
  static extension(type: number, bytes: Uint8Array, ...prefix: number[]): Verbatim {
    return new Verbatim(Uint8Array.of(0xc9, ...bigEndian(prefix.length + bytes.length), type, ...prefix), bytes, false);
  }
}

/** The low 32 bits. */
const bigEndian = (integer: number) => [24, 16, 8, 0].map((shift) => (integer >>> shift) & 0xff);

type Reserve = (bytes: number) => { target: Uint8Array; position: number };

function write({ head, body }: Verbatim, reserve: Reserve): void {
  const { target, position } = reserve(head.length + body.length);
  target.set(head, position);
  target.set(body, position + head.length);
}

// All users of msgpackr in a process share its extensions. No byte can name this type, so it takes none of theirs.
addExtension({ Class: Verbatim, type: 256, pack: write as never });
