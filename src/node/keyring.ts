import { createCipheriv, createDecipheriv, createHash, createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import type { Cipher, Keyring } from '../../protocols/host.ts';
import { TAG_BYTES } from '../../protocols/transport/packet.ts';

const NONCE_BYTES = 12;
// Without this, GCM accepts a tag that is cut short.
const FULL_TAG = { authTagLength: TAG_BYTES };

/** Each sender has a key of its own, so a counter is enough to keep its nonces from repeating. */
export function createKeyring(secrets: readonly string[], cluster: string): Keyring {
  const clusterKeys = secrets.map((secret) => createHmac('sha256', `coterie ${cluster}`).update(secret).digest());
  return {
    clusterTag: createHash('sha256').update(cluster).digest().readUInt32BE(),
    ciphersOf: (senderId) =>
      clusterKeys.map((key) => gcm(createSecretKey(createHmac('sha256', key).update(senderId).digest()))),
  };
}

function gcm(key: KeyObject): Cipher {
  return {
    seal(header, body) {
      const cipher = createCipheriv('aes-256-gcm', key, header.subarray(-NONCE_BYTES), FULL_TAG).setAAD(header);
      const sealed = cipher.update(body);
      cipher.final();
      return [header, sealed, cipher.getAuthTag()];
    },
    open(header, sealed) {
      const decipher = createDecipheriv('aes-256-gcm', key, header.subarray(-NONCE_BYTES), FULL_TAG).setAAD(header);
      const body = decipher.setAuthTag(sealed.subarray(-TAG_BYTES)).update(sealed.subarray(0, -TAG_BYTES));
      try {
        decipher.final();
        return body;
      } catch {
        return undefined;
      }
    },
  };
}
