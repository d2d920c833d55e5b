import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** A back end on the lab's SSH server. */
export async function addServer(s, host, ...flags) {
  await s.laptop.addHost('it', host, ...flags);
  const site = createServer((_, response) => response.end('reached'));
  await once(site.listen(0, '192.88.100.1'), 'listening');
  onTestFinished(() => void site.close().closeAllConnections());
  const rule = `public.example.test:${site.address().port}`;
  return {
    site: { rule, url: `http://${rule}/` },
    holds: (id) => existsSync(host.sandboxFolder(id)),
    lose: host.destroySandbox,
  };
}
