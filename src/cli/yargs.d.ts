import "yargs";

// yargs has had this since 17.7, and its types still lack it.
declare module "yargs" {
  interface Argv<T> {
    usageConfiguration(options: { "hide-types": boolean }): Argv<T>;
  }
}
