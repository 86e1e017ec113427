// Elements for a run's files. Whatever comes from the study is set as text, never as markup.

const PATIENCE = 3000; // ms: after that, a slow file is shown while it loads
const RETRY = 500; // ms

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function problem(text) {
  return element("p", { className: "problem" }, text);
}

// Keep trying while the server is away. Two failures in a row with it there are the file's own.
async function persist(url, load) {
  for (let failures = 0; failures < 2; ) {
    try {
      return await load();
    } catch {
      failures = await fetch(url, { method: "HEAD" }).then(
        () => failures + 1,
        () => sleep(RETRY).then(() => 0),
      );
    }
  }
  throw new Error(url);
}

// Return a frame that shows `file`, and a promise that is kept when it is fit to be seen.
export function frame({ kind, url, suffix, problem: reason }, label) {
  const box = element("div", { className: `frame ${kind}` });
  const failed = () =>
    box.replaceChildren(
      problem(`This ${suffix} file did not open: it is damaged, or this browser lacks its format.`),
    );
  let loading = Promise.resolve();
  if (kind === "image") {
    const image = box.appendChild(element("img", { alt: label, draggable: false }));
    const load = () =>
      new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: url }));
    loading = persist(url, load).then(() => image.decode().catch(() => {}), failed);
  } else if (kind === "audio" || kind === "video") {
    const options = { controls: true, preload: "auto", playsInline: true, ariaLabel: label };
    const player = box.appendChild(element(kind, options));
    const load = () => new Promise((_, onerror) => Object.assign(player, { onerror, src: url }));
    persist(url, load).catch(failed);
  } else if (kind === "text") {
    const text = box.appendChild(element("pre", { tabIndex: 0, ariaLabel: label }));
    const load = () => fetch(url).then((reply) => (reply.ok ? reply.text() : Promise.reject()));
    loading = persist(url, load).then((content) => text.append(content), failed);
  } else {
    box.append(problem(reason));
  }
  return { box, ready: Promise.race([loading, sleep(PATIENCE)]) };
}
