/** @returns {typeof import('prom-client') | undefined} */
exports.loadPromClient = () => {
  // A bundler accepts that a package is missing only if it is required within `try`.
  try {
    return require('prom-client');
  } catch (error) {
    if (/prom-client/.test(error.message)) return undefined;
    throw error;
  }
};
