import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatMs } from "../../../base/format.js";
import { present } from "../../../base/lists.js";
import type { Bar } from "../../bars.js";
import { Caption } from "../caption.js";
import { type Choice, firstChoice, type Gallery, type GalleryPanel, stripsOf, trialsOf } from "../gallery.js";
import { Waterfall } from "../waterfall.js";
import { Details } from "./details.js";

const MAX_ZOOM = 256;

interface PickerProps {
  panel: GalleryPanel;
  noun: string;
  choice: Choice;
  choose(choice: Choice): void;
}

function TrialMenu({ panel, noun, choice, choose }: PickerProps): VNode {
  const isEmbedded = (trial: number | null): trial is number => trial !== null && trial in panel.trials;
  const shortcuts = present<[name: string, choice: Choice]>([
    isEmbedded(panel.bad) && ["First bad", panel.bad],
    isEmbedded(panel.median) && ["Median", panel.median],
    panel.arms.some(({ slowest }) => isEmbedded(slowest)) && ["Slowest", "slowest"],
  ]);
  const describe = (trial: number): string => {
    const trace = panel.trials[trial]?.[panel.main];
    const about = trace?.failure ? "failed" : typeof trace?.wallMs === "number" && formatMs(trace.wallMs);
    return about ? `${trial} · ${about}` : `${trial}`;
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
        {noun}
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
  const panelAt = (place: number): GalleryPanel => gallery.panels[place] as GalleryPanel;
  const [place, setPlace] = useState(gallery.first);
  const [choice, choose] = useState<Choice>(firstChoice(panelAt(place)));
  const showPanel = (index: number, trial = firstChoice(panelAt(index))): void => {
    setPlace(index);
    choose(trial);
  };
  const [zoom, setZoom] = useState(1);
  const [lastPicked, pick] = useState<Bar | undefined>(undefined);
  const frame = useRef<HTMLDivElement>(null);
  const panel = panelAt(place);
  const strips = useMemo(() => stripsOf(gallery, panel, choice), [gallery, panel, choice]);
  const pickedStrip = strips.find(({ bars }) => lastPicked && bars.includes(lastPicked));
  const picked = pickedStrip && lastPicked;
  const pickedElement = (): HTMLElement | null | undefined => frame.current?.querySelector('.bar[aria-pressed="true"]');
  const close = (): void => {
    pickedElement()?.focus();
    pick(undefined);
  };

  useLayoutEffect(() => {
    const follow = ({ target }: MouseEvent): void => {
      const link = (target as Element).closest<HTMLElement>("a[data-trial]");
      if (link) showPanel(Number(link.dataset.panel), Number(link.dataset.trial));
    };
    document.addEventListener("click", follow);
    return () => document.removeEventListener("click", follow);
  }, []);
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
    <button type="button" aria-label={label} aria-disabled={target === zoom} onClick={() => setZoom(target)}>
      {sign}
    </button>
  );

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only handles key events from the buttons inside it
    <div ref={frame} onKeyDown={onKeyDown}>
      <div class="controls">
        {gallery.panels.length > 1 && (
          <label>
            {gallery.noun === "trial" ? "set-up" : "model"}
            <select name="panel" value={place} onChange={(event) => showPanel(Number(event.currentTarget.value))}>
              {gallery.panels.map(({ title }, index) => (
                <option value={index}>{title}</option>
              ))}
            </select>
          </label>
        )}
        {panel.total > 1 && <TrialMenu panel={panel} noun={gallery.noun} choice={choice} choose={choose} />}
        <span class="buttons zoom">
          {zoomButton("−", "Zoom out", Math.max(1, zoom / 2))}
          <output>{zoom}×</output>
          {zoomButton("+", "Zoom in", Math.min(MAX_ZOOM, zoom * 2))}
        </span>
      </div>
      <Waterfall
        strips={strips}
        noun={gallery.noun}
        zoom={zoom}
        picking={{ picked, tabStop: picked ?? strips.find(({ bars }) => bars.length)?.bars[0], pick }}
      />
      <Caption gallery={gallery} panel={panel} choice={choice} />
      <Details bar={picked} arm={pickedStrip?.label} close={close} />
    </div>
  );
}
