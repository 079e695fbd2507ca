// This runs before the page is drawn, so that a chosen theme never flashes the other.
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
} catch {
  // Where storage is blocked, the system's theme holds.
}
