import { InvalidArgumentError } from 'commander';

export function positive(text) {
  const number = Number(text.replaceAll(/[_,\s]/g, ''));
  if (!Number.isSafeInteger(number) || number < 1) throw new InvalidArgumentError('It takes a whole number above 0.');
  return number;
}
