// Children that are kept, by `sessionId`, for later tasks.

import type { Launch } from "../../lib/internal.js";
import type { Child } from "./child/child.ts";
import { Slots } from "./waiting.ts";

export interface Pooled {
  child: Child;
  /** The launch that opened it. */
  launch: Launch;
  uses: number;
}

export class Pool {
  readonly sessions = new Map<string, Pooled>();
  readonly #turns = new Map<string, Slots>();

  /** Waits until no one else uses `id`, and gives the function that ends the turn. */
  async takeTurn(id: string, signal?: AbortSignal): Promise<() => void> {
    const turns = this.#turns.get(id) ?? new Slots(1);
    this.#turns.set(id, turns);
    const free = await turns.take(signal);
    return () => {
      free();
      if (turns.isIdle) this.#turns.delete(id);
    };
  }

  /** Closes a session once its task, if it has one, has ended. Tells whether there was one. */
  async close(id: string, signal?: AbortSignal): Promise<boolean> {
    const endTurn = await this.takeTurn(id, signal);
    const pooled = this.sessions.get(id);
    this.sessions.delete(id);
    await pooled?.child.close();
    endTurn();
    return pooled !== undefined;
  }

  async closeAll(): Promise<void> {
    const children = [...this.sessions.values()].map(({ child }) => child);
    this.sessions.clear();
    await Promise.all(children.map((child) => child.close()));
  }
}
