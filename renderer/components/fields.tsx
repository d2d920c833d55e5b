import { type InputHTMLAttributes, type ReactElement, type ReactNode, useId } from 'react';

interface FieldProps<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

export function TextField({
  label,
  value,
  onChange,
  ...input
}: FieldProps<string> & Omit<InputHTMLAttributes<HTMLInputElement>, 'onChange'>): ReactElement {
  return (
    <label className="field">
      <span>{label}</span>
      <input
        value={value}
        onChange={(event) => onChange(event.target.value)}
        autoComplete="off"
        spellCheck={false}
        {...input}
      />
    </label>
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

export function Form({
  onSubmit,
  className,
  label,
  children,
}: {
  onSubmit: () => void;
  className?: string;
  label?: string;
  children: ReactNode;
}): ReactElement {
  return (
    <form
      className={className}
      aria-label={label}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}
