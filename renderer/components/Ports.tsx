import { ExternalLink } from 'lucide-react';
import { type ReactElement, useEffect, useEffectEvent } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import { SECOND } from '../../shared/text/quantities';
import { call, openLink } from '../bridge';
import { attempt } from '../stores/toasts';
import { useLoaded } from '../use-task';

const REFRESH_MS = 3 * SECOND;

/** The servers that listen in a running sandbox, each a link that opens it in this computer's browser. */
export function Ports({ id }: { id: string }): ReactElement | null {
  const { value: ports = [], isLoading, reload } = useLoaded(() => call('ports', { id }), id);
  const refresh = useEffectEvent(reload);
  useEffect(() => {
    if (isLoading) return;
    const timer = setInterval(() => document.hidden || refresh(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [isLoading]);
  if (ports.length === 0) return null;
  return (
    <div className="ports">
      <span className="muted">Ports</span>
      {ports.map(({ port, program }) => (
        <button
          key={port}
          className="link"
          title="Open in the browser"
          onClick={() => attempt(async () => openLink(await call('openPort', { id, port })), id)}
        >
          {port} {plainLine(program)} <ExternalLink size={12} aria-hidden />
        </button>
      ))}
    </div>
  );
}
