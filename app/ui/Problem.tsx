/** Why something that the user asked for did not happen. */
export function Problem({ children }: { children: string | undefined }) {
  if (!children) return null;
  return (
    <p className="problem" role="alert">
      {children}
    </p>
  );
}
