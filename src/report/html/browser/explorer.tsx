import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatCount, formatMs } from "../../../base/format.js";
import { present } from "../../../base/lists.js";
import type { Bar, Fact } from "../../plot.js";
import {
  type Choice,
  firstChoice,
  fragmentOf,
  type Gallery,
  type GalleryPanel,
  stripsOf,
  trialsOf,
  type View,
  viewIn,
} from "../gallery.js";
import { Caption, failedCallsMark, WaterfallView } from "../waterfall.js";
import { barName } from "../waterfall-rows.js";

/** The waterfall with its controls: the choice of set-up and trial, the zoom, and the details of a bar. */

const MAX_ZOOM = 256;

type ShownView = View & { trial: Choice };

/** Keeps the view in the URL's fragment, so that links, a reload and the Back button all lead to it. */
function useView(gallery: Gallery): [view: ShownView, show: (view: View) => void] {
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
    const marked = strip?.querySelector<HTMLElement>("button.marked");
    if (arrival.arm) strip?.scrollIntoView({ block: "nearest", inline: "start" });
    marked?.scrollIntoView({ block: "center", inline: "nearest" });
    (marked ?? strip?.querySelector<HTMLElement>("button.bar"))?.focus({ preventScroll: true });
  }, [arrival]);

  const show = (chosen: View): void => {
    setView(viewIn(fragmentOf(chosen), gallery) ?? opening);
    history.replaceState(null, "", fragmentOf(chosen));
  };
  return [view, show];
}

const exact = (ms: number): string => `${ms < 10 ? Number(ms.toFixed(2)) : formatCount(ms)} ms`;

function timingOf({ kind, request, startMs, endMs, waitedMs, isTimed, isInferred, isCritical, findings }: Bar): Fact[] {
  return present<Fact>([
    findings && ["finding", findings],
    [isInferred ? "took (inferred)" : "took", isTimed ? exact(endMs - startMs) : "unknown"],
    isTimed && ["from", exact(startMs)],
    isTimed && ["to", exact(endMs)],
    waitedMs > 0 && ["waited", exact(waitedMs)],
    kind === "call" && ["asked for in", `request ${request}`],
    isCritical && ["critical path", "yes"],
  ]);
}

function Details({ bar, arm, close }: { bar: Bar | undefined; arm: string | undefined; close(): void }): VNode {
  return (
    <div class={bar ? "details is-open" : "details"} aria-live="polite">
      {bar ? (
        <>
          <p>
            <b>{barName(bar)}</b> <span class="faint">in {arm}</span>
            <button type="button" onClick={close}>
              Close
            </button>
          </p>
          <dl>
            {[...timingOf(bar), ...bar.facts].map(([label, text]) => (
              <div>
                <dt>{label}</dt>
                <dd>{text}</dd>
              </div>
            ))}
          </dl>
        </>
      ) : (
        <p class="caption">Choose a bar for its details. The arrow keys move between bars.</p>
      )}
    </div>
  );
}

interface PickerProps {
  panel: GalleryPanel;
  choice: Choice;
  choose(choice: Choice): void;
}

function TrialMenu({ panel, choice, choose }: PickerProps): VNode {
  const isEmbedded = (trial: number | null): trial is number => trial !== null && trial in panel.trials;
  const shortcuts = present<[name: string, choice: Choice]>([
    isEmbedded(panel.bad) && ["First bad", panel.bad],
    isEmbedded(panel.median) && ["Median", panel.median],
    panel.arms.some(({ slowest }) => isEmbedded(slowest)) && ["Slowest", "slowest"],
  ]);
  const describe = (trial: number): string => {
    const plot = panel.trials[trial]?.[panel.main];
    const about = plot?.failure ? "failed" : typeof plot?.wallMs === "number" && formatMs(plot.wallMs);
    const failing = [panel.main, ...panel.arms.keys()].find((arm) => panel.trials[trial]?.[arm]?.failedCalls) ?? -1;
    const count = panel.trials[trial]?.[failing]?.failedCalls;
    const where = failing === panel.main ? "" : ` in ${panel.arms[failing]?.label}`;
    return present([`${trial}`, about, count && failedCallsMark(count) + where]).join(" · ");
  };
  return (
    <>
      <span class="buttons">
        {shortcuts.map(([name, target]) => (
          <button type="button" aria-pressed={choice === target} onClick={() => choose(target)}>
            {name}
          </button>
        ))}
      </span>
      <label>
        {panel.nouns.trial}
        <select name="trial" value={choice} onChange={({ currentTarget }) => choose(Number(currentTarget.value))}>
          <option value="slowest" disabled hidden>
            slowest
          </option>
          {trialsOf(panel).map((trial) => (
            <option value={trial}>{describe(trial)}</option>
          ))}
        </select>
      </label>
    </>
  );
}

/** Left and right move to the previous or next bar. Up and down move to the first bar of the arm above or below. */
function barAfterKey(key: string, bar: HTMLElement): HTMLElement | null | undefined {
  const sheet = bar.closest(".sheet");
  const step = key === "ArrowRight" || key === "ArrowDown" ? 1 : -1;
  if (key === "ArrowRight" || key === "ArrowLeft") {
    const bars = [...(sheet?.querySelectorAll<HTMLElement>("button.bar") ?? [])];
    return bars[bars.indexOf(bar) + step];
  }
  const strips = [...(sheet?.querySelectorAll(".strip") ?? [])].filter((strip) => strip.querySelector("button.bar"));
  return strips[strips.findIndex((strip) => strip.contains(bar)) + step]?.querySelector<HTMLElement>("button.bar");
}

export function Explorer({ gallery }: { gallery: Gallery }): VNode {
  const [{ panel: place, trial: choice }, show] = useView(gallery);
  // A zoom belongs to the panel in which it was chosen.
  const [zoomed, setZoomed] = useState({ place, zoom: 1 });
  const zoom = zoomed.place === place ? zoomed.zoom : 1;
  const [lastPicked, pick] = useState<Bar | undefined>(undefined);
  const frame = useRef<HTMLDivElement>(null);
  const panel = gallery.panels[place] as GalleryPanel;
  const strips = useMemo(() => stripsOf(panel, choice), [panel, choice]);
  const pickedStrip = strips.find(({ bars }) => lastPicked && bars.includes(lastPicked));
  const picked = pickedStrip && lastPicked;
  const pickedElement = (): HTMLElement | null | undefined => frame.current?.querySelector('.bar[aria-pressed="true"]');
  const close = (): void => {
    pickedElement()?.focus();
    pick(undefined);
  };

  // The details stick to the bottom of the window, so the chosen bar must be scrolled clear of them.
  useLayoutEffect(() => {
    const height = frame.current?.querySelector(".details.is-open")?.clientHeight ?? 0;
    document.documentElement.style.setProperty("--details-height", `${height}px`);
    pickedElement()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [picked]);
  // Paper cannot scroll.
  useLayoutEffect(() => addEventListener("beforeprint", () => setZoomed({ place: -1, zoom: 1 })), []);
  // Zooming keeps the chosen bar in view.
  useLayoutEffect(() => void pickedElement()?.scrollIntoView({ block: "nearest", inline: "center" }), [zoom]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const bar = (event.target as Element).closest<HTMLElement>(".bar");
    if (event.key === "Escape") close();
    if (!bar || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = barAfterKey(event.key, bar);
    next?.focus();
    next?.click();
  };

  const zoomButton = (sign: string, label: string, target: number): VNode => (
    <button
      type="button"
      aria-label={label}
      aria-disabled={target === zoom}
      onClick={() => setZoomed({ place, zoom: target })}
    >
      {sign}
    </button>
  );

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only handles key events from the buttons inside it
    <div ref={frame} onKeyDown={onKeyDown}>
      <div class="controls">
        {gallery.panels.length > 1 && (
          <label>
            {gallery.panels.at(-1)?.place ? "show" : panel.nouns.setup}
            <select name="panel" value={place} onChange={(event) => show({ panel: Number(event.currentTarget.value) })}>
              {gallery.panels.map(({ title }, index) => (
                <option value={index}>{title}</option>
              ))}
            </select>
          </label>
        )}
        {panel.total > 1 && (
          <TrialMenu panel={panel} choice={choice} choose={(trial) => show({ panel: place, trial })} />
        )}
        <span class="buttons zoom">
          {zoomButton("−", "Zoom out", Math.max(1, zoom / 2))}
          <output>{zoom}×</output>
          {zoomButton("+", "Zoom in", Math.min(MAX_ZOOM, zoom * 2))}
        </span>
      </div>
      <WaterfallView
        strips={strips}
        nouns={panel.nouns}
        zoom={zoom}
        picking={{ picked, tabStop: picked ?? strips.find(({ bars }) => bars.length)?.bars[0], pick }}
      />
      <Caption isOnlyPanel={gallery.panels.length === 1} panel={panel} choice={choice} />
      <Details bar={picked} arm={pickedStrip?.label} close={close} />
    </div>
  );
}
