import { describe, expect, test } from 'vitest';
import { packageList, PROCESSORS } from '../../electron/hosts/runtime/pins';
import pins from '../../electron/hosts/runtime/pins.json';
import { installScript } from '../../electron/hosts/runtime/script';
import { parseEnvironmentFile } from '../../electron/remote/download-variables';
import { proxyFor, setProxySource } from '../../electron/system/proxy';
import { OLDEST_GLIBC, withoutUrlCredentials } from '../../shared/rules/host-setup';
import { chooseProxy } from '../../shared/rules/proxy-choice';

describe('the pinned packages', () => {
  test('each has a checksum, and they were chosen for the glibc that a host is checked for', () => {
    const all = Object.values(PROCESSORS).flatMap(({ installer, packages }) => [installer, ...packages]);
    for (const { file, sha256 } of all) expect(`${file} ${sha256}`).toMatch(/^[\w-]+\/[\w.+-]+ [0-9a-f]{64}$/);
    expect(pins.glibc).toBe(OLDEST_GLIBC);
  });

  test('a program brings only its own', () => {
    const list = packageList(PROCESSORS.x86_64, ['tmux']).join('\n');
    expect(list).toMatch(/^@EXPLICIT\n[^]*\/libevent-[^]*\/tmux-.*#[0-9a-f]{64}/);
    expect(list).not.toMatch(/nodejs|\/git-/);
  });

  test('without pins, the programs are asked for by name', () => {
    expect(packageList({ packages: [] }, ['node', 'bwrap'])).toEqual(['nodejs=22', 'bubblewrap']);
  });

  test('the script is ASCII, so that its length is the same in any locale', () => {
    expect(installScript({ programs: ['node'] })).toMatch(/^[\n -~]+$/);
  });
});

describe('the proxy', () => {
  const PROXY = 'http://proxy.test:3128';

  test.each([
    ['api.example.com', 443, '', true],
    ['localhost', 443, '', false],
    ['127.0.0.2', 443, '', false],
    ['[::1]', 443, '', false],
    ['api.example.com', 443, '*', false],
    ['API.example.com.', 443, 'other.test, example.com', false],
    ['example.com', 443, '.example.com', false],
    ['api.example.com', 443, '*.example.com', false],
    ['notexample.com', 443, 'example.com', true],
    ['example.com', 443, 'example.com:8443', true],
    ['example.com', 8443, 'example.com:8443', false],
    ['10.1.2.3', 443, 'fd00::/8,10.0.0.0/8', false],
    ['11.1.2.3', 443, '10.0.0.0/8', true],
    ['10.1.2.3', 443, '2.3', true],
    ['[fd00::1]', 443, 'fd00::1', false],
    ['[fd00::1]', 443, '[fd00::1]:443', false],
  ])('%s:%i with NO_PROXY=%s goes through it: %s', (host, port, NO_PROXY, isProxied) => {
    expect(chooseProxy({ HTTPS_PROXY: PROXY, NO_PROXY }, host, port, false)).toBe(isProxied ? PROXY : undefined);
  });

  test.each([
    [{ https_proxy: 'a.test:1', HTTPS_PROXY: 'b.test:1' }, false, 'http://a.test:1'],
    [{ https_proxy: '', ALL_PROXY: PROXY }, false, PROXY],
    [{ http_proxy: PROXY }, false, undefined],
    [{ http_proxy: PROXY, https_proxy: 'b.test:1' }, true, PROXY],
    [{ ALL_PROXY: 'socks5://127.0.0.1:1080' }, false, undefined],
  ])('%j, for plain HTTP: %s', (variables, isPlainHttp, chosen) => {
    expect(chooseProxy(variables, 'example.com', 443, isPlainHttp)).toBe(chosen);
  });

  test.each(['socks5://me:hunter2@proxy.test', 'http://me:hunter2@proxy test'])(
    '%s is refused without its password',
    async (https_proxy) => {
      setProxySource(() => Promise.resolve({ https_proxy }));
      const error = await proxyFor('example.com', 443).catch((caught) => caught);
      expect(error.message).toContain('is not an http:// or https:// URL');
      expect(JSON.stringify([error.message, error])).not.toContain('hunter2');
    },
  );

  test('a program’s output loses the credentials in its URLs', () => {
    expect(withoutUrlCredentials('via http://me:p@ss@proxy.test:1/ to https://a.test/@scope/b')).toBe(
      'via http://proxy.test:1/ to https://a.test/@scope/b',
    );
  });

  test('/etc/environment is read with its quotes, comments and exports', () => {
    const text =
      '# https_proxy=old\r\nexport https_proxy="http://a:1" # ours\r\n  no_proxy=\'a, b\'\nhttp_proxy=http://b:2\r\n';
    expect(parseEnvironmentFile(text)).toEqual({
      https_proxy: 'http://a:1',
      no_proxy: 'a, b',
      http_proxy: 'http://b:2',
    });
  });
});
