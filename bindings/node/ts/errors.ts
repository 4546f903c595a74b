/** The base of all of this package's errors. By itself, it is a fault in freeboard. */
export class FreeboardError extends Error {
  override name = "FreeboardError";
}

/** The native package for this platform is not installed, or cannot be loaded. */
export class PlatformError extends FreeboardError {
  override name = "PlatformError";
}

/** An option is unknown, or has a value that cannot be used. */
export class SettingError extends FreeboardError {
  override name = "SettingError";
}

/** A stored result cannot be read as asked. The message is written for the model. */
export class ReadError extends FreeboardError {
  override name = "ReadError";
}

/** What was given is no request of any API that freeboard knows. */
export class NotARequestError extends FreeboardError {
  override name = "NotARequestError";
}

/** The model's window is not known. Give `window`. */
export class UnknownWindowError extends FreeboardError {
  override name = "UnknownWindowError";
}

/** What may not be removed is over the budget by itself. */
export class TooLargeError extends FreeboardError {
  override name = "TooLargeError";

  constructor(
    message: string,
    /** The size of the smallest form, if it is known. */
    readonly tokens: number | null,
    readonly budget: number | null,
  ) {
    super(message);
  }
}

/** A prompt's tree is not valid. */
export class PromptError extends FreeboardError {
  override name = "PromptError";

  constructor(
    message: string,
    /** Where the fault is, such as `tree[0].children[1]`. */
    readonly path: string,
  ) {
    super(message);
  }
}
