module.exports = {
  apps: [
    {
      name: 'orders',
      script: `${__dirname}/app.js`,
      exec_mode: 'cluster',
      instances: 3,
      wait_ready: true,
      listen_timeout: 30_000,
      // By default PM2 kills a worker 1.6 s after SIGINT, which may be in the middle of a singleton's stop().
      kill_timeout: 45_000,
      env: { NODE_ENV: 'production', COTERIE_BIND: 'loopback' },
    },
  ],
};
