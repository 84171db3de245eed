export default function Login() {
  return (
    <form className="login" action="/api/login" method="post">
      <input name="name" aria-label="Name" placeholder="Any name" required autoFocus />
      <button>Sign in</button>
    </form>
  );
}
