import { type ReactElement, type ReactNode, useId } from 'react';

export function Section({
  title,
  about,
  anchor,
  action,
  children,
}: {
  title: ReactNode;
  about?: string;
  /** The element's id, for scrolling to it. */
  anchor?: string;
  /** Beside the title. */
  action?: ReactNode;
  children: ReactNode;
}): ReactElement {
  const id = useId();
  return (
    <section className="section" id={anchor} aria-labelledby={id}>
      <div className="section-title">
        <h2 id={id}>{title}</h2>
        {action}
      </div>
      {about && <p className="muted about">{about}</p>}
      {children}
    </section>
  );
}

export function Facts({ rows }: { rows: [name: string, value: ReactNode][] }): ReactElement {
  return (
    <dl className="facts">
      {rows.map(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}
