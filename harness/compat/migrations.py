"""Upgrades the content of config.json to the current format, one format at a time."""

from typing import Any, Dict, Optional

from harness.errors import UserError
from harness.seeds import hash_name

FORMAT = 6
Json = Dict[str, Any]

RENAMED_IN_FORMAT_5 = {
    "average_span": "ema_fraction",
    "cool_down": "decay_fraction",
    "discriminator_speed": "discriminator_lr_multiplier",
    "drawn_digits": "synthetic_digit_ratio",
    "image_scale": "image_channel_init_scale",
    "rare_class_margin": "logit_adjustment",
    "scribbles": "outlier_ratio",
    "warm_up": "warmup_fraction",
    "warp_fade": "affine_decay_fraction",
}
PREPROCESSING_KEYS_RENAMED_IN_FORMAT_6 = {
    "centres": "centering",
    "dark_ground": "dark_background",
    "in_pieces": "multi_component",
    "stroke_box": "box_size",
}
# Until format 5 each seed stream had a number. With these, a resumed run keeps its random numbers.
NUMBERED_STREAMS = {
    "affine": 1,
    "dropout": 2 - hash_name("dropout1/mask/"),  # `dropout` derives its seed once more
    "synthetic_digits": 3,
    "outliers": 4,
    "z": 1,
    "mismatched_labels": 2,
    "real_translation": 3,
    "fake_translation": 4,
    **{f"penalty_{index}": 5 + index for index in range(10)},
}
MNIST_TEST_FINGERPRINT = "6e88ae7d"
# Format 4's `tuned` GAN recipe. It replaces the recipes with simultaneous updates.
FORMAT_4_GAN_SETTINGS = {
    "adam_beta1": 0.5,
    "adam_beta2": 0.99,
    "average_span": 0.1,
    "cool_down": 0.5,
    "discriminator_speed": 2.0,
    "discriminator_updates": 2,
    "generator_updates": 1,
    "repeat_rare_classes": True,
    "small_data_shift": 2,
    "wrong_labels": 1.0,
}
REMOVED_GAN_SETTINGS = (
    "energy_weight",
    "matching_weight",
    "muon_layers",
    "repulsion",
    "whitened_layers",
    "wrong_label_weight",
)


def upgrade_config(config: Json, resume_from: Optional[int]) -> Json:
    """Upgrades `config`, the parsed config.json, in place, and returns it.

    `resume_from` is the step of an unfinished run's checkpoint (0 if it has none), and None for
    a finished run. Raises UserError if the format is newer than this release.
    """
    stored_format = config["format"]
    if stored_format > FORMAT:
        raise UserError(
            f"the run has format {stored_format}, and this release reads up to {FORMAT}; upgrade it"
        )
    if stored_format < 3:  # formats 1 and 2 have the same layout
        _upgrade_to_format_3(config)
    if stored_format < 4:
        _upgrade_to_format_4(config, resume_from)
    if stored_format < 5:
        _upgrade_to_format_5(config)
    if stored_format < 6:
        _upgrade_to_format_6(config)
    return config


def _upgrade_to_format_3(config: Json) -> None:
    config["has_graph"] = False
    # The fingerprint hashed the images after a preprocessing that cannot be reproduced.
    config["data"]["is_reproducible"] = False
    # These runs read one character per image. Only digits are known to be safe to segment.
    config["pictures"]["in_pieces"] = not set(config["class_names"]) <= set("0123456789")


def _upgrade_to_format_4(config: Json, resume_from: Optional[int]) -> None:
    config["pictures"]["sheets"] = False
    stored = config["settings"]
    settings = {
        name: value for name, value in stored.items() if value or name not in REMOVED_GAN_SETTINGS
    }
    if settings.get("take_turns"):
        del settings["take_turns"]
        settings.update(discriminator_updates=1, generator_updates=2)
    if resume_from is not None and settings.keys() & {"take_turns", *REMOVED_GAN_SETTINGS}:
        config["earlier"] = {"settings": stored, "until": f"step-{resume_from}"}
        names = ("seed", "steps", "batch_size", "learning_rate", "init_from", "sample_every")
        settings = {name: stored[name] for name in names if name in stored}
        settings.update(FORMAT_4_GAN_SETTINGS, recipe="tuned")
        if settings.get("init_from"):
            settings.update(recipe="fine-tune", warm_up=0.1)
    config["settings"] = settings


def _upgrade_to_format_5(config: Json) -> None:
    config["pictures"] = {"centres": "files", "dark_ground": False, **config["pictures"]}
    config["pictures"]["split_characters"] = config["pictures"].pop("sheets", True) and "auto"
    config.setdefault("earlier", None)

    stored = config["settings"]
    is_mnist = config["data"]["path"] is None
    config["data"]["from_mnist"] = stored.pop("from_mnist", is_mnist)
    config["runtime"] = {
        name: stored.pop(name) for name in ("plain_ops", "sample_every") if name in stored
    }
    overrides = [*stored.pop("typed", stored), "steps"]  # a GAN's epoch was several passes
    stored["optimizer"] = "adam"
    new_names = dict(RENAMED_IN_FORMAT_5)

    # Format 4 stored settings that applied to some data only. Format 5 stores what is in effect.
    class_count = len(config["class_names"])
    if config["network"] == "cnn":
        is_handwriting = config["pictures"]["kind"] == "strokes"
        new_names["stroke_warp" if is_handwriting else "plain_warp"] = "affine_strength"
        stored.pop("plain_warp" if is_handwriting else "stroke_warp", None)
        if not config["data"]["from_mnist"]:
            stored.update(drawn_digits=0.0, scribbles=0.0)
        if class_count != 10:
            stored["drawn_digits"] = 0.0
    else:
        stored.update(unconditional=False, gradient_penalty=0.0)
        if stored.get("loss", "minimax") == "minimax":
            stored["loss"] = "non-saturating"
        if class_count == 1:
            stored["wrong_labels"] = 0.0
        if is_mnist:  # other data must be loaded first: see `resolve_translation`
            stored["small_data_shift"] = 0
            new_names["small_data_shift"] = "max_translation"

    config["settings"] = {new_names.get(name, name): value for name, value in stored.items()}
    new_names["small_data_shift"] = "max_translation"
    config["overrides"] = [new_names.get(name, name) for name in overrides]


def _upgrade_to_format_6(config: Json) -> None:
    config["replaced_recipe"] = config.pop("earlier")
    config["preprocessing"] = {
        PREPROCESSING_KEYS_RENAMED_IN_FORMAT_6.get(key, key): value
        for key, value in config.pop("pictures").items()
    }
    # A run whose recipe was replaced may still have its original checkpoint.
    config["optional_variables"] = "Adam|_power|^average/" if config["replaced_recipe"] else None
    config["seed_offsets"] = {
        name: number - hash_name(name) for name, number in NUMBERED_STREAMS.items()
    }
    data = config["data"]
    data["test_fingerprint"] = data["fingerprint"] if data["path"] else MNIST_TEST_FINGERPRINT

    settings = config["settings"]
    if {"epochs", "min_steps"} & set(config["overrides"]):
        config["overrides"].append("steps")
    former_defaults: Json = {}
    if settings["optimizer"] == "sgd":
        former_defaults["momentum"] = 0.0
    if settings.get("gradient_penalty"):
        former_defaults["discriminator_norm"] = "batch"
    if settings.get("loss") == "wasserstein":
        former_defaults["adam_beta1"] = settings["adam_beta1"]
    settings.update(former_defaults)
    config["overrides"] += former_defaults
