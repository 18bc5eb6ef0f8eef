import type { Keyring } from '../../protocols/host.ts';
import { TAG_BYTES } from '../../protocols/transport/packet.ts';

/** Tells secrets and clusters apart as the real seal does, but hides nothing: AES would be most of a run's time. */
export function simulatedKeyring(secrets: readonly string[], cluster: string): Keyring {
  const ciphers = secrets.map((secret) => {
    const mark = hash(secret);
    const tag = Buffer.alloc(TAG_BYTES);
    tag.writeUInt32BE(mark);
    return {
      seal: (header: Uint8Array, body: Uint8Array) => [header, body, tag],
      open(_: Uint8Array, sealed: Uint8Array) {
        const end = sealed.length - TAG_BYTES;
        return (sealed as Buffer).readUInt32BE(end) === mark ? sealed.subarray(0, end) : undefined;
      },
    };
  });
  return { clusterTag: hash(cluster), ciphersOf: () => ciphers };
}

function hash(text: string): number {
  return [...text].reduce((sum, character) => Math.imul(sum ^ (character.codePointAt(0) ?? 0), 16_777_619), 1) >>> 0;
}
