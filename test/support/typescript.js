// For `node --import`.
import module from 'node:module';

// Node 20 has only `register`, which later versions warn of.
if (module.registerHooks) module.registerHooks(await import('./typescript-hooks.js'));
else module.register('./typescript-hooks.js', import.meta.url);
