import { type ReactElement, type ReactNode, useId } from 'react';

export function Section({
  title,
  about,
  children,
}: {
  title: ReactNode;
  about?: string;
  children: ReactNode;
}): ReactElement {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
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
