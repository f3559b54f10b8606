// The pictures, as data URLs by id. They are saved in IndexedDB, because two could fill localStorage.

import { newId } from "./conversation.js";

const DATABASE = "octavo";
const TABLE = "pictures";

/** @type {(request: IDBRequest) => Promise<any>} */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/**
 * Resolves once the work is committed, since a full disk shows only then. Each transaction has its own
 * connection, because the browser closes the open ones when the site's data is cleared.
 * @type {<T>(mode: IDBTransactionMode, work: (table: IDBObjectStore) => Promise<T>) => Promise<T>}
 */
async function transact(mode, work) {
  const opening = indexedDB.open(DATABASE, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
  const database = await resultOf(opening);
  try {
    const transaction = database.transaction(TABLE, mode);
    const committed = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
    });
    const [result] = await Promise.all([work(transaction.objectStore(TABLE)), committed]);
    return result;
  } finally {
    database.close();
  }
}

export class PictureStore {
  /** @type {Map<string, ?string>} Those that this tab has added or loaded. A lost one is null. */
  urls = new Map();

  /** Holds a picture in memory. @param {string} url @returns {string} Its id. */
  add(url) {
    const id = newId();
    this.urls.set(id, url);
    return id;
  }

  /**
   * A lost picture is looked for again, since another tab may have saved it by now.
   * @param {string[]} ids @returns {Promise<boolean>} Whether `urls` has changed.
   */
  async load(ids) {
    const wanted = ids.filter((id) => !this.urls.get(id));
    if (wanted.length === 0) return false;
    const read = (table) => Promise.all(wanted.map((id) => resultOf(table.get(id))));
    const found = await transact("readonly", read).catch(() => []);
    let changed = false;
    wanted.forEach((id, index) => {
      const url = this.urls.get(id) ?? found[index] ?? null;
      changed ||= url !== this.urls.get(id);
      this.urls.set(id, url);
    });
    return changed;
  }

  /** Writes those that storage lacks. @param {string[]} ids */
  async save(ids) {
    const held = ids.filter((id) => this.urls.get(id));
    if (held.length === 0) return;
    await transact("readwrite", async (table) => {
      const stored = new Set(await resultOf(table.getAllKeys()));
      for (const id of held) if (!stored.has(id)) table.put(this.urls.get(id), id);
    });
  }

  /** Deletes the others from storage. @param {(id: string) => boolean} isUsed */
  async keepOnly(isUsed) {
    await transact("readwrite", async (table) => {
      for (const id of await resultOf(table.getAllKeys())) if (!isUsed(id)) table.delete(id);
    });
  }
}
