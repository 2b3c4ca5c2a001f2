import { useLayoutEffect, useState } from "preact/hooks";
import { type Choice, firstChoice, type Gallery, type GalleryPanel } from "../gallery.js";
import { fragmentOf, type View, viewIn } from "../view.js";

type ShownView = View & { trial: Choice };

/** Keeps the view in the URL's fragment, so that links, a reload and the Back button all lead to it. */
export function useView(gallery: Gallery): [view: ShownView, show: (view: View) => void] {
  const opening = { panel: gallery.first, trial: firstChoice(gallery.panels[gallery.first] as GalleryPanel) };
  const [view, setView] = useState<ShownView>(viewIn(location.hash, gallery) ?? opening);
  // A new object for each arrival, so that following the same link twice scrolls twice.
  const [arrival, arrive] = useState(viewIn(location.hash, gallery));

  useLayoutEffect(() => {
    for (const link of document.querySelectorAll<HTMLAnchorElement>("a[data-fragment]"))
      link.href = link.dataset.fragment ?? "";
    const follow = (): void => {
      const linked = viewIn(location.hash, gallery);
      setView(linked ?? opening);
      arrive(linked);
    };
    addEventListener("hashchange", follow);
    addEventListener("click", ({ target }) => {
      if (location.hash && (target as Element).closest("a")?.hash === location.hash) follow();
    });
  }, []);

  useLayoutEffect(() => {
    if (!arrival) return;
    const strip = document.querySelectorAll("#explorer .strip")[arrival.arm ?? 0];
    document.getElementById("explorer")?.scrollIntoView();
    if (arrival.arm) strip?.scrollIntoView({ block: "nearest", inline: "start" });
    strip?.querySelector<HTMLElement>("button.bar")?.focus({ preventScroll: true });
  }, [arrival]);

  const show = (chosen: View): void => {
    setView(viewIn(fragmentOf(chosen), gallery) ?? opening);
    history.replaceState(null, "", fragmentOf(chosen));
  };
  return [view, show];
}
