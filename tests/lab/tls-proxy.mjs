// An HTTP proxy on loopback that answers every tunnel itself, with a certificate of its own. Behind it a double has a
// service's real name, so that what calls it runs with nothing overridden.
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { LAB } from './places.mjs';
import { runOk } from './processes.mjs';

async function makeCertificates(folder, names) {
  mkdirSync(folder, { recursive: true });
  const openssl = (...args) =>
    runOk('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-noenc', ...args], {
      cwd: folder,
      env: { PATH: `${LAB}/bin` },
    });
  await openssl('-subj', '/CN=Lab', '-keyout', 'ca.key', '-out', 'ca.pem');
  await openssl(
    ...['-subj', '/CN=double', '-keyout', 'key.pem', '-out', 'cert.pem', '-CA', 'ca.pem', '-CAkey', 'ca.key'],
    ...['-addext', `subjectAltName=${names.map((name) => `DNS:${name}`)}`, '-addext', 'basicConstraints=CA:false'],
  );
  return { key: readFileSync(join(folder, 'key.pem')), cert: readFileSync(join(folder, 'cert.pem')) };
}

/** `hostOptions` are for `newHost`: a host that uses this proxy and trusts its certificate. */
export async function startTlsProxy(folder, names, handle) {
  const server = createTlsServer(await makeCertificates(folder, names), handle);
  server.on('upgrade', (_, socket) => socket.on('error', () => undefined).end('HTTP/1.1 426 Upgrade Required\r\n\r\n'));
  const proxy = createServer().on('connect', (_, socket) => {
    socket.on('error', () => undefined).write('HTTP/1.1 200 Connected\r\n\r\n');
    server.emit('connection', socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const authority = join(folder, 'ca.pem');
  return {
    hostOptions: {
      env: { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`, NODE_EXTRA_CA_CERTS: authority },
      files: { '/etc/ssl/certs/ca-certificates.crt': authority },
    },
    close: () => proxy.close().closeAllConnections(),
  };
}
