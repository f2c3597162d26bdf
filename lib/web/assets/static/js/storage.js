// What this browser remembers. Where storage is full or forbidden, the page works on without.

/**
 * @template T
 * @param {string} key
 * @param {T} otherwise
 * @returns {T}
 */
export function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null") ?? otherwise;
  } catch {
    return otherwise;
  }
}

/**
 * @param {string} key
 * @param {unknown} value undefined forgets it
 */
export function remember(key, value) {
  try {
    if (value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It lasts as long as the page, then.
  }
}

/**
 * @template T
 * @param {(files: IDBObjectStore) => IDBRequest<T>} use
 * @returns {Promise<T | undefined>}
 */
function withFiles(use) {
  return new Promise((resolve) => {
    const opening = indexedDB.open("drafts");
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    opening.onerror = () => resolve(undefined);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("files", "readwrite");
      const request = use(transaction.objectStore("files"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => resolve(undefined);
      opening.result.close();
    };
  });
}

/** @type {(key: string) => Promise<File[]>} */
export const recallFiles = async (key) => (await withFiles((store) => store.get(key))) ?? [];

/** @type {(key: string, files: File[]) => Promise<unknown>} */
export const rememberFiles = (key, files) =>
  files.length > 0 ? withFiles((store) => store.put(files, key)) : withFiles((store) => store.delete(key));

export async function forgetAll() {
  localStorage.clear();
  await withFiles((store) => store.clear());
}
