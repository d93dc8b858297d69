// The page takes the keyboard's focus only while its view has it.
//
// VS Code focuses a webview in two steps: its outer frame at once, as when a dialog or picker closes, and the page by a
// message that calls `window.focus()` at least 50 ms later. Whatever the user has opened in between, such as the
// palette, would lose the focus and close.

const focusWindow = window.focus.bind(window);

/** The browser forgets a frame's focused element when the focus leaves the frame. */
let focused: HTMLElement | undefined;
document.addEventListener("mousedown", () => (focused = undefined));
document.addEventListener("focusin", ({ target }) => (focused = target as HTMLElement));

function viewHasFocus(): boolean {
  return window.frameElement?.ownerDocument.hasFocus() ?? true;
}

window.focus = () => {
  if (!viewHasFocus()) return;
  focusWindow();
  focused?.focus({ preventScroll: true });
};

// VS Code leaves the second step out if it has not yet noticed the first, and keys would then go nowhere.
// The browser ignores a move of the focus from within the event, so it follows as a task of its own.
window.frameElement?.ownerDocument.defaultView?.addEventListener("focus", () => setTimeout(() => window.focus()));

/** Focuses the element now, or else when the view gets the focus. */
export function focusWithinView(element: HTMLElement): void {
  focused = element;
  if (viewHasFocus()) element.focus();
}
