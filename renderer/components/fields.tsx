import {
  createContext,
  type InputHTMLAttributes,
  type ReactElement,
  type ReactNode,
  type TextareaHTMLAttributes,
  use,
  useId,
  useState,
} from 'react';
import type { ErrorReport } from '../../shared/model/errors';
import type { Task } from '../use-task';
import { MessageText } from './MessageText';

/** The label of the field that a form's failure is about. */
export const WrongField = createContext<string | undefined>(undefined);

interface FieldProps<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

type TextProps = FieldProps<string> &
  Omit<InputHTMLAttributes<HTMLInputElement>, 'onChange'> & {
    /** Why what is typed can't be used. */
    problem?: string;
    hint?: string;
  };

export function TextField({
  label,
  value,
  onChange,
  problem,
  hint,
  className = '',
  ...input
}: TextProps): ReactElement {
  const id = useId();
  const isBlamed = use(WrongField) === label;
  const note = problem ?? hint;
  return (
    <div className={`field ${className}`}>
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        autoComplete="off"
        spellCheck={false}
        aria-invalid={problem !== undefined || isBlamed}
        aria-describedby={note && `${id}-note`}
        {...input}
      />
      {note && (
        <p id={`${id}-note`} className={problem ? 'small problem' : 'small muted'} aria-live="polite">
          <MessageText text={note} />
        </p>
      )}
    </div>
  );
}

/** A list that is typed with commas. `separator` is for items that can't hold a space, and so may be parted by one. */
export function ListField({
  value,
  onChange,
  separator = /[\s,]+/,
  ...field
}: Omit<TextProps, 'value' | 'onChange'> & FieldProps<string[]> & { separator?: RegExp }): ReactElement {
  const [text, setText] = useState('');
  const listOf = (typed: string): string[] =>
    typed
      .split(separator)
      .map((item) => item.trim())
      .filter(Boolean);
  const type = (typed: string): void => {
    setText(typed);
    onChange(listOf(typed));
  };
  return (
    <TextField {...field} value={listOf(text).join() === value.join() ? text : value.join(', ')} onChange={type} />
  );
}

export function TextArea({
  label,
  value,
  onChange,
  ...area
}: FieldProps<string> & Omit<TextareaHTMLAttributes<HTMLTextAreaElement>, 'onChange'>): ReactElement {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea
        id={id}
        rows={2}
        value={value}
        aria-invalid={use(WrongField) === label}
        onChange={(event) => onChange(event.target.value)}
        {...area}
      />
    </div>
  );
}

export function SelectField<T extends string>({
  label,
  value,
  onChange,
  options,
}: FieldProps<T> & { options: [value: T, text: string][] }): ReactElement {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value as T)}>
        {options.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Checkbox({
  value,
  onChange,
  children,
}: Omit<FieldProps<boolean>, 'label'> & { children: ReactNode }): ReactElement {
  return (
    <label className="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} />
      <span>{children}</span>
    </label>
  );
}

export interface FormProps {
  onSubmit: () => void;
  /** Its failure is cleared as soon as a field changes. */
  task?: Task;
  /** The label of the field that a failure is about, which is then marked and named. */
  blame?: (error: ErrorReport) => string | undefined;
  className?: string;
  label?: string;
  children: ReactNode;
}

export function Form({ onSubmit, task, blame, className, label, children }: FormProps): ReactElement {
  return (
    <form
      className={className}
      aria-label={label}
      onChange={task?.clearError}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      <WrongField value={task?.error ? blame?.(task.error) : undefined}>{children}</WrongField>
    </form>
  );
}
