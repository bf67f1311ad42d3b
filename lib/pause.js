import { raw } from "./binding.js";

/**
 * Pauses a group of workers at their checkpoints. Participants are 32-bit integers; -1 is one too.
 */
export class PauseController {
  #machine = new raw.PauseMachine();
  /** Wakes each parked checkpoint. @type {Set<() => void>} */
  #sleepers = new Set();
  #onChange;

  /**
   * @param {() => void} [onChange] Runs synchronously after each `enter`, `leave`, park, unpark and
   * effective `pause` or `resume`. It may call back in. If it throws, the error is logged.
   */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * `running`, `pausing` or `paused`.
   * @returns {import("../index.js").PauseState}
   */
  get state() {
    return this.#machine.state();
  }

  /**
   * Makes checkpoints wait from now on.
   * @returns {void}
   */
  pause() {
    if (this.#machine.request(true)) this.#changed();
  }

  /**
   * Lets waiting checkpoints go on, unless `pause` is called again in the same tick.
   * @returns {void}
   */
  resume() {
    if (!this.#machine.request(false)) return;
    for (const wake of this.#sleepers) wake();
    this.#changed();
  }

  /**
   * Counts a participant as at work: the state is not `paused` until it parks or leaves.
   * @param {number} participant
   * @returns {void}
   */
  enter(participant) {
    this.#machine.enter(participant);
    this.#changed();
  }

  /**
   * Counts a participant as no longer at work.
   * @param {number} participant
   * @returns {void}
   */
  leave(participant) {
    this.#machine.leave(participant);
    this.#changed();
  }

  /**
   * Whether a participant waits at a checkpoint.
   * @param {number} participant
   * @returns {boolean}
   */
  isParked(participant) {
    return this.#machine.isParked(participant);
  }

  /**
   * Waits while a pause is requested. It parks before it returns, and resolves on resume or when
   * `signal` aborts; an abort leaves the pause in force. Waiting does not keep the process alive.
   * @param {number} participant
   * @param {AbortSignal} [signal]
   * @returns {Promise<void>}
   */
  async checkpoint(participant, signal) {
    // The outer loop: `onChange` may pause again as it hears of the unpark.
    while (!signal?.aborted && this.#machine.park(participant)) {
      this.#changed();
      while (this.state !== "running" && !signal?.aborted) await this.#sleep(signal);
      this.#machine.unpark(participant);
      this.#changed();
    }
  }

  /** @param {AbortSignal | undefined} signal */
  #sleep(signal) {
    return new Promise((resolve) => {
      const wake = () => {
        this.#sleepers.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve(undefined);
      };
      this.#sleepers.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }

  #changed() {
    try {
      this.#onChange?.();
    } catch (error) {
      console.error("pi-native-subagents: a pause observer failed:", error);
    }
  }
}
