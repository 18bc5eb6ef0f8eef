// Three workers serve one port, and one of them runs the cron job. Kill that one, and another goes on.
import cluster from 'node:cluster';
import { Channel, Cron } from 'coterie';
import Fastify from 'fastify';

const WORKERS = 3;
const SIGNALS = ['SIGINT', 'SIGTERM'];

if (cluster.isPrimary) {
  for (let number = 1; number <= WORKERS; number++) cluster.fork({ COTERIE_NAME: `worker${number}` });
  for (const signal of SIGNALS) {
    process.once(signal, () => {
      for (const worker of Object.values(cluster.workers)) worker.process.kill('SIGTERM');
    });
  }
} else {
  const app = Fastify({ logger: true });
  const channel = new Channel({ logger: app.log });
  const report = new Cron(channel, 'report', '*/2 * * * * *', ({ scheduledAt }) => {
    app.log.info({ scheduledAt }, 'The report runs');
  });
  app.get('/', () => ({ worker: channel.self.name, reportRunsOn: report.primaryProvider?.name ?? null }));
  // This lets a run that is under way end, and hands the job over.
  app.addHook('onClose', () => channel.close());

  await channel.connect(process.env.COTERIE_CLUSTER ?? 'fastify-cron');
  await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 3000) });

  // Ctrl+C brings two signals: one from the terminal, and one from the primary.
  let closing = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      if (!closing) app.close().then(() => cluster.worker.disconnect());
      closing = true;
    });
  }
}
