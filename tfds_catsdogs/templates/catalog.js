// The publisher gave no address, so the load calls name the place from which this page was opened.
const { up, unknownFolder, unknownUrl } = document.getElementById("load").dataset;
const root = new URL(up, location.href);

function fill(kind, unknown, place) {
  for (const call of document.querySelectorAll("#load pre")) {
    const parts = call.dataset[kind].split(JSON.stringify(unknown));
    call.textContent = parts.join(JSON.stringify(place.replace(/\/$/, "")));
  }
  document.getElementById("unknown-place")?.remove();
}

if (root.protocol === "http:" || root.protocol === "https:") {
  fill("web", unknownUrl, root.origin + root.pathname);
} else if (root.protocol === "file:") {
  // On Windows, a share has a host, and a drive's letter follows a slash.
  const path = decodeURIComponent(root.pathname).replace(/^\/(?=[A-Za-z]:)/, "");
  fill("folder", unknownFolder, root.host ? `//${root.host}${path}` : path);
}
