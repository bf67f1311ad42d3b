import { after } from "./waiting.ts";

/** Raises an alarm when a child has been silent for too long. */
export class Watchdog {
  #timer?: NodeJS.Timeout;
  #watch?: { limitMs: number; alarm(): void };
  #holds = 0;

  /** Starts watching. A limit of zero never raises the alarm. */
  start(limitMs: number, alarm: () => void): void {
    this.#watch = limitMs > 0 ? { limitMs, alarm } : undefined;
    this.#reset();
  }

  stop(): void {
    this.#watch = undefined;
    this.#reset();
  }

  /** Notes a sign of life. */
  feed(): void {
    this.#timer?.refresh();
  }

  /** Excuses the child's silence, as during a pause or a question. Gives the function that ends that. */
  hold(): () => void {
    this.#holds++;
    this.#reset();
    return () => {
      this.#holds--;
      this.#reset();
    };
  }

  #reset(): void {
    clearTimeout(this.#timer);
    this.#timer = this.#watch && this.#holds === 0 ? after(this.#watch.limitMs, this.#watch.alarm) : undefined;
  }
}
