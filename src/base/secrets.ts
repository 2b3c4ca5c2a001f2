import { unescape as percentDecode } from "node:querystring";

const SECRET_NAME =
  /(API|PRIVATE|SIGNING)[_-]?KEY|ADMIN_KEY|ACCESS_KEY|TOKEN$|BEARER_TOKEN|SECRET|PASS(WORD|WD|PHRASE)|^authorization$|^cookie$|-key$/i;
/** A variable such as STRIPE_KEY holds a credential. A field such as sort_key does not. */
const SECRET_VARIABLE = /^[A-Z\d_]+_KEY$/;
/** These names may also hold a switch, as in USE_AUTH=required. */
const MAYBE_SECRET_VARIABLE =
  /^[A-Z\d_]+_(KEYS|PASS|PWD|PAT|AUTH|CREDENTIALS?|SALT|DSN|WEBHOOK(_URL)?|CONNECTION_STRING|(KEY|TOKEN)_(\d+|PROD|DEV|TEST|LIVE))$/;
const isWord = (value: string): boolean => /^[a-z]*$/i.test(value);
/** A long run of letters and digits. An id can have one too, but a scenario needs its ids. */
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}/i;
const PUBLIC_VARIABLE = /(ID|ARN|SHA|HASH)S?$/i;
/** A name and its value, as JSON, Python, YAML or a file of variables writes them. */
const ASSIGNMENT =
  /(?<![\w-])([\w-]{3,64})\\?["']?\s?[:=] ?(?:\\?"([^"\\\n]{1,4096})|'([^'\n]{1,4096})|((?:Bearer |Basic )?[^\s"',;&)}\]]{1,4096}))/g;
/** In traffic, a token is often a page's cursor, a coin or a word of a text. */
const isOtherToken = (name: string, value: string): boolean =>
  /token$/i.test(name) && (/page|next|cursor|continu|sync/i.test(name) || (/^token$/i.test(name) && value.length < 16));
/** Shorter values are placeholders for local servers, and would match ordinary words. */
const MIN_SECRET_LENGTH = 7;
const KEY_SHAPES = [
  // Providers echo a wrong key with asterisks in its middle, so this pattern allows them.
  /\bsk-[\w*-]{16,}/,
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]*PRIVATE KEY-----)?/,
  // The tokens of Stripe, GitHub, Slack, AWS and Google, JSON Web Tokens, and any bearer token.
  /\b(?:[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|xox[abps]-|AIza)[\w-]{16,}|\bA[KS]IA[A-Z\d]{16}\b/,
  /\bya29\.[\w.-]{20,}|\b(?:ABSK|bedrock-api-key-)[\w+/=]{40,}/,
  /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+|(?<=\bBearer )[\w.~+/=-]{20,}/,
];
const KEY_SHAPED = new RegExp(KEY_SHAPES.map(({ source }) => source).join("|"), "g");
const URL_PASSWORD = /(:\/\/[^\s/:@]*:)([^\s/@]+)(?=@)/g;

/** Gives the text that takes the place of a secret. */
type StandIn = (secret: string) => string;

/** Learns the credentials in use, and removes them from anything that will be saved or shown. */
export class Secrets {
  private readonly known = new Set<string>();
  /** If one secret holds another, replacing the shorter first would leave the rest of the longer. */
  private longestFirst: string[] = [];

  /** A value in `publicText` is not secret. For example, the password "postgres" must not hide a tool of that name. */
  constructor(private readonly publicText = "") {}

  /** Takes environment variables or HTTP headers. */
  learn(entries: Iterable<[string, unknown]>): this {
    for (const [name, value] of entries) {
      if (typeof value !== "string") continue;
      const isSecret =
        SECRET_NAME.test(name) || SECRET_VARIABLE.test(name) || (MAYBE_SECRET_VARIABLE.test(name) && !isWord(value));
      if (isSecret) this.add(value.replace(/^(Bearer|Basic) /i, ""));
      // A URL's password is removed where the URL appears. It is sought elsewhere unless it is an ordinary word.
      for (const [, , password = ""] of value.matchAll(URL_PASSWORD))
        if (!isWord(password)) this.add(percentDecode(password));
    }
    return this;
  }

  /** Takes the variables of a file such as .env, where a value that looks random is a secret whatever its name. */
  learnPrivate(entries: [string, string | undefined][]): void {
    for (const [name, value = ""] of entries)
      if (RANDOM_RUN.test(value) && !PUBLIC_VARIABLE.test(name)) this.add(value);
    this.learn(entries.map(([name, value]) => [name.toUpperCase(), value]));
  }

  /** A tool's result may quote a secret inside JSON or a URL, or in Base64. */
  private add(value: string): void {
    const secret = value.trim();
    if (secret.length < MIN_SECRET_LENGTH || this.known.has(secret) || this.publicText.includes(secret)) return;
    const bytes = Buffer.from(secret);
    const inUrl = encodeURIComponent(bytes.toString());
    for (const form of [secret, JSON.stringify(secret).slice(1, -1), inUrl, bytes.toString("base64")])
      this.known.add(form);
  }

  /** Takes a request to a model API, whose key may be in a header or in the query. */
  learnRequest(url: string, headers: Iterable<[string, unknown]>): void {
    const query = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
    this.learn([...headers, ...query, ["api-key", query.get("key")]]);
  }

  /** Takes text in which a value may follow a name that marks it as a credential. */
  learnIn(text: string): void {
    const pattern = new RegExp(ASSIGNMENT);
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const [, name = "", double, single, bare] = match;
      const value = double ?? single ?? bare ?? "";
      // In prose, an ordinary word may follow, as in "Password: required".
      if (!isOtherToken(name, value) && !/^[A-Z]?[a-z]+\.?$/.test(bare ?? "")) this.learn([[name, value]]);
      // The value may hold assignments of its own.
      pattern.lastIndex = match.index + name.length;
    }
  }

  redact(text: string, standIn: StandIn = () => "[redacted]"): string {
    if (this.longestFirst.length < this.known.size)
      this.longestFirst = [...this.known].sort((a, b) => b.length - a.length);
    let clean = text;
    for (const secret of this.longestFirst) clean = clean.replaceAll(secret, standIn);
    return clean
      .replace(URL_PASSWORD, (_, start, password) => start + standIn(password))
      .replace(KEY_SHAPED, (key) => (this.publicText.includes(key) ? key : standIn(key)));
  }

  redactAll<T>(data: T, standIn?: StandIn): T {
    if (typeof data === "string") return this.redact(data, standIn) as T;
    // A key that is plain words is the name of a field, even if a weak password is the same.
    const redactKey = (key: string): string => (/^[a-z]+(_[a-z]+)?$/.test(key) ? key : this.redact(key, standIn));
    return JSON.parse(JSON.stringify(data), (_, value) => {
      if (typeof value === "string") return this.redact(value, standIn);
      if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [redactKey(key), child]));
    });
  }
}
