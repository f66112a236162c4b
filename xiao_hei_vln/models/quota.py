"""Whether a Gemini key's limits last a round of the challenge."""

from __future__ import annotations

from typing import NamedTuple

from xiao_hei_vln.models.detection.factory import detector_kind
from xiao_hei_vln.models.diagnosis import Finding
from xiao_hei_vln.settings import Settings

# Estimates for a round of 15 questions, with and without the model's own boxes.
ROUND_REQUESTS, ROUND_DECISIONS = 280, 120


class Limits(NamedTuple):
    a_day: int
    a_minute: int


# As users report them. Google changes them without notice, and shows a key's own in AI Studio.
FREE_TIERS = {"flash-lite": Limits(500, 15), "gemini-3.6-flash": Limits(20, 5)}


def check_quota(settings: Settings, *, competition: bool) -> list[Finding]:
    """Without XIAO_HEI_GEMINI_RPD the key is taken to be free, since no API gives its limits."""
    if settings.provider != "gemini":
        return []
    model, stated = settings.gemini_model, settings.gemini_rpd
    needed = ROUND_REQUESTS if detector_kind(settings) == "vlm" else ROUND_DECISIONS
    text = f"A round of 15 questions takes about {needed} requests"
    free = next((limits for name, limits in FREE_TIERS.items() if name in model), None)
    paid = "For a key with billing, set XIAO_HEI_GEMINI_RPD to its requests a day."
    if stated:
        daily, text = stated, f"{text}, and XIAO_HEI_GEMINI_RPD allows {stated} a day."
    elif free:
        daily, text = free.a_day, f"{text}, and a free key gets {free.a_day} a day of {model}."
    else:
        return [Finding("note", "quota", f"{text}. {model} may have no free tier. {paid}")]

    if daily < needed:
        default = Settings.model_fields["gemini_model"].default
        advice = f"After that the rules decide. Enable billing, or use {default}."
        text = " ".join([text, advice, *[paid] * (not stated)])
        findings = [Finding("FAIL" if competition else "note", "quota", text)]
    else:
        shared = " A rehearsal on the same day would use them up." * (daily < 2 * needed)
        findings = [Finding("ok", "quota", text + shared)]
    if free and not stated and settings.gemini_rpm > free.a_minute:
        text = f"A free key gets {free.a_minute} requests a minute: lower XIAO_HEI_GEMINI_RPM."
        findings.append(Finding("note", "quota", text))
    return findings
