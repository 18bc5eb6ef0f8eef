// Most hosts never read a file, so these are loaded when one is.

/** @returns {typeof import('yaml')} */
exports.requireYaml = () => require('yaml');

/**
 * Bundlers cannot follow its CommonJS build, so package.json gives them its ES modules under this name.
 * @returns {typeof import('jsonc-parser')}
 */
exports.loadParser = () => require('#jsonc-parser');
