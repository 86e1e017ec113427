// Elements for a run's files. Whatever comes from the study is set as text, never as markup.

const PATIENCE = 3000; // ms: after that, a slow file is shown while it loads

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function problem(text) {
  return element("p", { className: "problem" }, text);
}

// Return a frame that shows `file`, and a promise that is kept when it is fit to be seen.
export function frame(file, label) {
  const box = element("div", { className: `frame ${file.kind}` });
  const failed = () =>
    box.replaceChildren(
      problem(`This ${file.suffix} file did not open: it is damaged, or this browser lacks its format.`),
    );
  let loading = Promise.resolve();
  if (file.kind === "image") {
    const image = element("img", { src: file.url, alt: label, draggable: false });
    image.onerror = failed;
    box.append(image);
    loading = image.decode().catch(() => {});
  } else if (file.kind === "audio" || file.kind === "video") {
    const player = element(file.kind, { src: file.url, controls: true, preload: "auto" });
    Object.assign(player, { playsInline: true, ariaLabel: label, onerror: failed });
    box.append(player);
  } else if (file.kind === "text") {
    const text = element("pre", { tabIndex: 0, ariaLabel: label });
    box.append(text);
    loading = fetch(file.url)
      .then((response) => (response.ok ? response.text() : Promise.reject()))
      .then((content) => text.append(content), failed);
  } else {
    box.append(problem(file.problem));
  }
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE));
  return { box, ready: Promise.race([loading, late]) };
}
