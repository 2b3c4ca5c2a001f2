const SECRET_NAME = /API_?KEY|ADMIN_KEY|ACCESS_KEY|TOKEN$|SECRET|PASSWORD|^authorization$|^cookie$|-key$|-token$/i;
/** Shorter values are placeholders for local servers, and would match ordinary words. */
const MIN_SECRET_LENGTH = 7;
/** Providers echo a wrong key with asterisks in its middle, so this pattern allows them. */
const KEY_SHAPED = /\bsk-[\w*-]{16,}/g;
const URL_PASSWORD = /(:\/\/[^\s/:@]*:)[^\s/@]+(?=@)/g;
const REDACTED = "[redacted]";

/** Learns the credentials in use, and removes them from anything that will be saved or shown. */
export class Secrets {
  private readonly known = new Set<string>();

  /** A value in `publicText` is not secret. For example, the password "postgres" must not hide a tool of that name. */
  constructor(private readonly publicText = "") {}

  /** Takes environment variables or HTTP headers. */
  learn(entries: Iterable<[string, unknown]>): this {
    for (const [name, value] of entries) {
      if (typeof value !== "string" || !SECRET_NAME.test(name)) continue;
      const secret = value.replace(/^(Bearer|Basic) /i, "").trim();
      if (secret.length >= MIN_SECRET_LENGTH && !this.publicText.includes(secret)) this.known.add(secret);
    }
    return this;
  }

  redact(text: string): string {
    let clean = text;
    for (const secret of this.known) clean = clean.replaceAll(secret, REDACTED);
    return clean
      .replace(URL_PASSWORD, `$1${REDACTED}`)
      .replace(KEY_SHAPED, (key) => (this.publicText.includes(key) ? key : REDACTED));
  }

  redactAll<T>(data: T): T {
    return JSON.parse(JSON.stringify(data), (_, value) => {
      if (typeof value === "string") return this.redact(value);
      if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [this.redact(key), child]));
    });
  }
}
