import { randomBytes } from 'node:crypto';
import { ID_LENGTH } from '../../protocols/transport/packet.ts';

/** 96 random bits. A sender's key derives from its id, so no two may ever be alike. */
export function newId(): string {
  return randomBytes((ID_LENGTH * 3) / 4).toString('base64url');
}
