// `require` is the one way to load a package only when it is needed, at once, that bundlers also follow.

/** @returns {typeof import('pino')} */
exports.loadPino = () => require('pino');
