import type { Socket } from 'node:net';
import type { Cipher, Keyring } from '../../protocols/host.ts';
import { ANYONE, HEADER_BYTES, readHeader, writeHeader } from '../../protocols/transport/packet.ts';
import { newId } from '../common/ids.ts';
import { decodePayload, encodePayload } from '../common/payload.ts';

const MAX_GREETING_BYTES = 1024;
const MAX_FRAME_BYTES = 16 * 2 ** 20;

/**
 * Sealed messages over TCP, each a packet behind a four-byte length. Both ends have an id of their own for this one
 * connection. So every message but the caller's first is addressed to a fresh id, and cannot be a replay.
 */
export class SealedStream {
  readonly socket: Socket;
  /** Replaced as the conversation goes on. */
  onMessage: (message: unknown) => void = () => {};
  /** Once set, it takes the messages instead, undecoded. */
  onBytes: ((bytes: Uint8Array) => void) | undefined;
  readonly #keyring: Keyring;
  readonly #id = newId();
  /** Made for the first message, as a call that proves an exit sends none. */
  #cipher: Cipher | undefined;
  #peer: { id: string; cipher: Cipher } | undefined;
  #sent = 0;
  #received = 0;
  #fresh = false;
  #length: number | undefined;

  constructor(socket: Socket, keyring: Keyring) {
    this.socket = socket;
    this.#keyring = keyring;
    socket.setNoDelay();
    socket.on('readable', () => this.#read());
    // The close that follows an error says all that matters.
    socket.on('error', () => {});
  }

  send(message: unknown): void {
    this.sendBytes(encodePayload(message));
  }

  sendBytes(bytes: Uint8Array): void {
    const { clusterTag } = this.#keyring;
    const header = writeHeader({
      clusterTag,
      sender: this.#id,
      recipient: this.#peer?.id ?? ANYONE,
      counter: this.#sent++,
    });
    this.#cipher ??= this.#keyring.ciphersOf(this.#id)[0] as Cipher;
    const frame = Buffer.concat([Buffer.alloc(4), ...this.#cipher.seal(header, bytes)]);
    frame.writeUInt32BE(frame.length - 4);
    this.socket.write(frame);
  }

  /** An orderly close is kept for a real exit, which is what it proves to a watcher. */
  reset(): void {
    if (this.socket.connecting || this.socket.destroyed || this.socket.writableEnded) this.socket.destroy();
    else this.socket.resetAndDestroy();
  }

  #read(): void {
    while (!this.socket.destroyed) {
      const wanted = this.#length ?? 4;
      const bytes: Buffer | null = this.socket.read(wanted);
      if (!bytes || bytes.length < wanted) return;
      if (this.#length !== undefined) {
        this.#length = undefined;
        if (!this.#open(bytes)) this.reset();
        continue;
      }
      this.#length = bytes.readUInt32BE();
      if (this.#length === 0 || this.#length > (this.#fresh ? MAX_FRAME_BYTES : MAX_GREETING_BYTES)) this.reset();
    }
  }

  #open(packet: Buffer): boolean {
    const header = readHeader(packet);
    if (typeof header === 'string' || header.counter !== this.#received++ || header.sender === this.#id) return false;
    const greeting = this.#sent === 0;
    if (header.recipient !== (greeting ? ANYONE : this.#id)) return false;
    for (const cipher of this.#peer ? [this.#peer.cipher] : this.#keyring.ciphersOf(header.sender)) {
      const body = cipher.open(packet.subarray(0, HEADER_BYTES), packet.subarray(HEADER_BYTES));
      if (!body) continue;
      this.#peer = { id: header.sender, cipher };
      this.#fresh = !greeting;
      if (this.onBytes) {
        this.onBytes(body);
        return true;
      }
      let message: unknown;
      try {
        message = decodePayload(body);
      } catch {
        return false;
      }
      this.onMessage(message);
      return true;
    }
    return false;
  }
}
