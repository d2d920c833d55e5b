import { type ReactElement, useState } from 'react';
import { formatCost, formatEstimate, totalUsd } from '../../shared/model/cost';
import { baseName } from '../../shared/model/repo-path';
import { lastDays, type Spending, totalOf } from '../../shared/model/spending';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd } from '../../shared/text/quantities';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Section } from '../components/Section';
import { CostBar, describeSplit } from '../components/Spend';
import { SelectField } from '../components/fields';
import { useApp, useNow } from '../stores/app';
import { useLoaded } from '../use-task';

const MOST_LABELS = 7;
const dateOf = (day: string): string =>
  new Date(`${day}T12:00`).toLocaleDateString([], { month: 'short', day: 'numeric' });

/** The next round figure that halves evenly, for the top of the chart. */
function ceilingOf(usd: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(usd, 0.02)));
  return unit * ([2, 4, 6, 8, 10].find((steps) => steps * unit >= usd) ?? 10);
}

function Chart({ days, rows }: { days: string[]; rows: Spending[] }): ReactElement {
  const totals = days.map((day) => totalOf(rows.filter((row) => row.day === day)));
  const maxUsd = ceilingOf(Math.max(...totals.map(totalUsd)));
  const labelEvery = Math.ceil(days.length / MOST_LABELS);
  return (
    <div className="card">
      <p className="legend small muted">
        <i className="compute" /> Compute <i className="tokens" /> Tokens
      </p>
      <div className="chart small muted">
        <div className="scale" aria-hidden>
          {[maxUsd, maxUsd / 2, 0].map((usd) => (
            <span key={usd}>{formatUsd(usd)}</span>
          ))}
        </div>
        <ol>
          {totals.map((total, position) => {
            const date = dateOf(days[position] ?? '');
            return (
              <li key={date} title={`${date}: ${describeSplit(total)}`} aria-label={`${date}: ${describeSplit(total)}`}>
                <CostBar total={total} maxUsd={maxUsd} />
                {(days.length - 1 - position) % labelEvery === 0 && <time>{date}</time>}
              </li>
            );
          })}
        </ol>
      </div>
    </div>
  );
}

function Totals({ rows, by }: { rows: Spending[]; by: 'repo' | 'host' }): ReactElement {
  const groups = [...new Set(rows.map((row) => row[by]))].map((name) => ({
    name,
    ...totalOf(rows.filter((row) => row[by] === name)),
  }));
  return (
    <Section title={`By ${by}`}>
      <table>
        <thead>
          <tr>
            {[by === 'repo' ? 'Repo' : 'Host', 'Compute', 'Tokens', 'Total'].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {groups
            .sort((a, b) => totalUsd(b) - totalUsd(a))
            .map((group) => (
              <tr key={group.name}>
                <td title={group.name}>{plainLine(baseName(group.name))}</td>
                <td>{formatUsd(group.computeUsd)}</td>
                <td>{formatEstimate(group.tokensUsd, group.estimated)}</td>
                <td>{formatCost(group)}</td>
              </tr>
            ))}
        </tbody>
      </table>
    </Section>
  );
}

export function Costs(): ReactElement {
  const [period, setPeriod] = useState('30');
  const spentNow = useApp(({ sandboxes }) => sandboxes.map(({ cost }) => formatCost(cost)).join());
  const { value, error, reload } = useLoaded(() => call('spending', {}), spentNow);
  const days = lastDays(Number(period), useNow());
  const rows = (value ?? []).filter(({ day }) => days.includes(day));
  const total = totalOf(rows);
  return (
    <div className="page">
      <header className="title">
        <div>
          <h1>Costs</h1>
          <p className="muted">
            <strong className="sum">{formatCost(total)}</strong> {describeSplit(total)}, at list prices
            {total.estimated && '. ~ marks an estimate, as for a model with no known price'}
          </p>
        </div>
        <SelectField
          label="Period"
          value={period}
          onChange={setPeriod}
          options={['7', '30', '90'].map((count) => [count, `Last ${count} days`])}
        />
      </header>
      {error && <ErrorNote error={error} retry={reload} />}
      {value && rows.length === 0 && (
        <p className="empty">Nothing was spent in these days. Hand off a session, and its cost shows here.</p>
      )}
      {rows.length > 0 && (
        <>
          <Section title="By day">
            <Chart days={days} rows={rows} />
          </Section>
          <div className="columns">
            <Totals rows={rows} by="repo" />
            <Totals rows={rows} by="host" />
          </div>
        </>
      )}
    </div>
  );
}
