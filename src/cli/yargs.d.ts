import "yargs";

// yargs has had this method since 17.7, but its types still lack it.
declare module "yargs" {
  interface Argv<T> {
    usageConfiguration(options: { "hide-types": boolean }): Argv<T>;
  }
}
