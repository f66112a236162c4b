"""Each adapter against its real library, on tiny untrained models. They prove the wiring only."""

import string

import numpy as np
import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import ImageFrame, Intrinsics
from xiao_hei_vln.perception.detectors import loading
from xiao_hei_vln.perception.detectors.box_model import CLIP, IMAGENET, Runtime
from xiao_hei_vln.perception.detectors.local import LocalDetector

pytestmark = pytest.mark.perception

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
RNG = np.random.default_rng(0)
LENS = Intrinsics(fx=80, fy=80, cx=50, cy=25)


@pytest.fixture(autouse=True)
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def hf():
    return pytest.importorskip("transformers")


def pictures(size, count=3):
    return list(RNG.integers(0, 255, (count, size, size, 3), np.uint8))


def clip_tokenizer(hf):
    letters = string.ascii_lowercase + "."
    tokens = ["!", *letters, *(f"{c}</w>" for c in letters), "<|startoftext|>", "<|endoftext|>"]
    return hf.CLIPTokenizer({token: index for index, token in enumerate(tokens)}, [])


def save_owl(hf, family, folder):
    config = getattr(hf, f"{family}Config")(
        text_config={**TOWER, "vocab_size": 57, "max_position_embeddings": 32},
        vision_config={**TOWER, "image_size": 64, "patch_size": 16},
        projection_dim=32,
    )
    model = getattr(hf, f"{family}ForObjectDetection")(config)
    for weights in [*model.class_head.parameters(), *model.box_head.parameters()]:
        weights.data.normal_(std=0.1)  # As initialised, every score would be 0 or 1.
    model.save_pretrained(folder)
    clip_tokenizer(hf).save_pretrained(folder)
    return model.eval()


def check_plain_frame(name):
    frame = ImageFrame.from_rgb(RNG.integers(0, 255, (50, 100, 3)), intrinsics=LENS)
    found = LocalDetector(name, score_threshold=0).detect(frame, ["cup"])
    boxes = np.array([item.bbox_xyxy for item in found])
    assert found and (boxes >= 0).all() and (boxes <= [100, 50, 100, 50]).all()


def check_whole_panorama(name):
    check_plain_frame(name)
    frame = ImageFrame.from_rgb(RNG.integers(0, 255, (64, 192, 3)))
    found = LocalDetector(name, score_threshold=0).detect(frame, ["cup", "a long name " * 10 + "x"])
    assert found and all(0 <= item.bbox_xyxy[0] < 1920 and item.score <= 1 for item in found)


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
def test_owl_equals_the_librarys_own_forward_pass(hf, torch, family, tmp_path, monkeypatch):
    monkeypatch.setattr("xiao_hei_vln.perception.detectors.owl._TEMPLATES", ("{}",))
    reference = save_owl(hf, family, tmp_path)
    model = loading.load_box_model(str(tmp_path), Runtime())
    shown, phrases = pictures(64), ["cup", "red sofa"]
    model.predict(shown, ["lamp", "red sofa"])  # So that one embedding comes from the cache.
    found = model.predict(shown, phrases)[2]
    with torch.no_grad():
        tokens = clip_tokenizer(hf)(phrases, padding=True, return_tensors="pt")
        expected = reference(**tokens, pixel_values=Runtime().pixels(shown[2:], *CLIP))
    assert found.scores == pytest.approx(expected.logits[0].sigmoid().numpy(), abs=1e-4)
    centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
    assert centres == pytest.approx(expected.pred_boxes[0, :, :2].numpy(), abs=1e-4)
    as_frame = model.predict_frame(shown[2], phrases)
    assert as_frame.scores == pytest.approx(found.scores, abs=1e-4)
    assert as_frame.boxes == pytest.approx(found.boxes, abs=1e-4)
    check_whole_panorama(str(tmp_path))


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
@pytest.mark.parametrize(("precision", "within"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_owl_spends_its_patches_where_the_detail_is(hf, family, precision, within, tmp_path):
    save_owl(hf, family, tmp_path)
    busy, bare = pictures(64, 1)[0], np.full((64, 64, 3), 90, np.uint8)
    (expected,) = loading.load_box_model(str(tmp_path), Runtime()).predict([busy], ["cup"])
    model = loading.load_box_model(str(tmp_path), Runtime("cpu", precision, detail=0.5))
    nothing, found = model.predict([bare, busy], ["cup"])
    assert nothing.scores.shape == (0, 1) and model.predict([], ["cup"]) == []
    assert found.scores == pytest.approx(expected.scores, abs=within)
    assert found.boxes == pytest.approx(expected.boxes, abs=within)


@pytest.fixture
def int8():
    try:
        return Runtime().with_precision("int8")
    except InputError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
def test_owl_in_int8_gives_float32s_boxes(hf, int8, family, tmp_path):
    save_owl(hf, family, tmp_path)
    exact, model = (loading.load_box_model(str(tmp_path), each) for each in (Runtime(), int8))
    (shown,) = pictures(64, 1)
    (expected,), (found,) = (each.predict([shown], ["cup"]) for each in (exact, model))
    assert 0 < np.abs(found.scores - expected.scores).max() < 0.03
    assert found.boxes == pytest.approx(expected.boxes, abs=0.02)

    beside = loading.load_box_model(str(tmp_path), Runtime("cpu", "bfloat16", int8_frames=True))
    expected = exact.predict_frame(shown[:48], ["cup"])
    for found in (each.predict_frame(shown[:48], ["cup"]) for each in (model, beside)):
        assert found.boxes == pytest.approx(expected.boxes, abs=0.05)
        assert found.scores == pytest.approx(expected.scores, abs=0.05)
    assert (model.frame_size, beside.frame_size) == (48, 64)


def test_int8_keeps_small_channels_and_tokens_beside_huge_ones(torch, int8):
    from xiao_hei_vln.perception.detectors.int8 import _Linear

    layer = torch.nn.Linear(256, 64).requires_grad_(False)
    layer.weight[:, :2] /= 100
    sample, x = torch.randn(2, 50, 256)
    for rows in (sample, x):
        rows[:, 0] += 500
        rows[:, 1] *= 100
    x[0] *= 200
    quantized = _Linear([layer])
    quantized(sample)
    assert (quantized(x.clone()) - layer(x))[1:].std() < 0.06 * layer(x)[1:].std()


def test_the_users_precision_holds_for_every_picture():
    chosen = Runtime("cpu", "bfloat16", 0.5, int8_frames=True).with_precision("float32")
    assert chosen == Runtime("cpu", "float32", 0.5)
    with pytest.raises(InputError, match="PRECISION is int8, which needs"):
        Runtime("cuda").with_precision("int8")


def test_owl_encodes_a_picture_once_whatever_the_labels(hf, tmp_path, monkeypatch):
    save_owl(hf, "OwlViT", tmp_path)
    shown, cache = pictures(64), tmp_path / "cache"
    (expected, *_) = loading.load_box_model(str(tmp_path), Runtime()).predict(shown, ["sofa"])
    model = loading.load_box_model(str(tmp_path), Runtime(), cache)
    model.predict(shown, ["cup"])
    (kept,) = cache.iterdir()
    kept.write_bytes(kept.read_bytes()[:99])
    model.predict(shown, ["lamp"])
    monkeypatch.setattr(model, "_encode", None)
    assert np.array_equal(model.predict(shown, ["sofa"])[0].scores, expected.scores)
    # The same bytes in another shape are another picture.
    wide = shown[0][:32]
    model.predict_frame(wide, ["cup"])
    model.predict_frame(wide.reshape(64, 32, 3), ["cup"])
    assert len(list(cache.iterdir())) == 3


@pytest.mark.parametrize("family", ["GroundingDino", "MMGroundingDino"])
def test_grounding_dino_scores_each_phrase_by_its_own_tokens(
    hf, torch, family, tmp_path, monkeypatch
):
    monkeypatch.setattr("xiao_hei_vln.perception.detectors.grounding_dino.GroundingDino.size", 64)
    tokens = [f"[unused{index}]" for index in range(1030)]  # The model knows BERT's ids by heart.
    tokens[:4] = "[PAD]", "cup", "red", "sofa"
    tokens[100:104], tokens[1012] = ["[UNK]", "[CLS]", "[SEP]", "[MASK]"], "."
    tokenizer = hf.BertTokenizer({token: index for index, token in enumerate(tokens)})
    config = getattr(hf, f"{family}Config")(
        backbone_config=hf.SwinConfig(
            embed_dim=8, depths=[1] * 3, num_heads=[1] * 3, window_size=2, out_indices=[1, 2, 3]
        ),
        text_config={**TOWER, "model_type": "bert", "vocab_size": len(tokens)},
        d_model=32,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        max_text_len=64,
        encoder_layers=1,
        decoder_layers=2,
        num_queries=10,
        num_feature_levels=3,
    )
    reference = getattr(hf, f"{family}ForObjectDetection")(config).eval()
    reference.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    model, shown = loading.load_box_model(str(tmp_path), Runtime()), pictures(64, 1)
    (found,) = model.predict(shown, ["cup", "red. sofa"])
    with torch.no_grad():
        caption = tokenizer("cup. red sofa.", return_tensors="pt")
        logits = reference(**caption, pixel_values=Runtime().pixels(shown, *IMAGENET)).logits[0]
    by_token = logits.sigmoid().numpy()
    assert found.scores[:, 0] == pytest.approx(by_token[:, 1], abs=1e-4)
    assert found.scores[:, 1] == pytest.approx(by_token[:, 3:5].mean(1), abs=1e-4)
    assert model.predict(shown, ["cup"] * 40)[0].scores.shape == (20, 40)  # Two captions.
    check_whole_panorama(str(tmp_path))


@pytest.mark.parametrize("design", ["yolov8n-world.yaml", "yolov8n-worldv2.yaml"])
def test_yolo_world_equals_the_librarys_own_prediction(hf, torch, design, tmp_path, monkeypatch):
    for name, value in {"OFFLINE": "true", "AUTOINSTALL": "false", "CONFIG_DIR": tmp_path}.items():
        monkeypatch.setenv(f"YOLO_{name}", str(value))
    ultralytics = pytest.importorskip("ultralytics", reason="needs the yolo extra")
    from xiao_hei_vln.perception.detectors import yolo_world

    monkeypatch.setattr(yolo_world, "TEXT_MODEL", str(tmp_path))
    monkeypatch.setattr(yolo_world.YoloWorld, "size", 64)
    config = hf.CLIPTextConfig(**TOWER, vocab_size=57, projection_dim=512, eos_token_id=56)
    hf.CLIPTextModelWithProjection(config).save_pretrained(tmp_path)
    clip_tokenizer(hf).save_pretrained(tmp_path)
    ultralytics.YOLOWorld(design).save("untrained-world.pt")

    model, shown = loading.load_box_model("untrained-world.pt", Runtime()), pictures(64)
    model.predict(shown, ["lamp", "vase", "bed"])
    found = model.predict(shown, ["cup", "red sofa"])[0]
    reference = ultralytics.YOLOWorld("untrained-world.pt")
    reference.model.txt_feats = model._queries(["cup", "red sofa"])[None].clone()
    reference.model.model[-1].nc, reference.model.names = 2, ["cup", "red sofa"]
    best = reference.predict(shown[0][..., ::-1].copy(), imgsz=64, conf=1e-9, verbose=False)[
        0
    ].boxes
    assert found.scores.max() == pytest.approx(float(best.conf[0]), rel=1e-3)
    assert np.abs(found.boxes.clip(0, 1) - best.xyxyn[0].numpy()).max(1).min() < 1e-3
    check_whole_panorama("untrained-world.pt")


def test_a_model_that_cannot_load_names_the_setting(hf, tmp_path):
    hf.BertConfig().save_pretrained("bert")
    save_owl(hf, "OwlViT", "owl")
    save_owl(hf, "Owlv2", "mixed")
    (tmp_path / "mixed/config.json").write_text((tmp_path / "owl/config.json").read_text())
    for name, reason in [
        ("./nowhere", "no such file"),
        ("./bert", "a bert model"),
        ("./mixed", "no weights for"),
    ]:
        with pytest.raises(InputError, match=f"{reason}.*Set XIAO_HEI_PERCEPTION_MODEL"):
            LocalDetector(name).load()
    with pytest.raises(InputError, match=r"not SAM 2.*Set XIAO_HEI_PERCEPTION_MASK_MODEL"):
        LocalDetector("./owl", "./owl").load()


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
def test_owl_reports_boxes_that_are_too_faint_to_count_alone(hf, family, tmp_path):
    save_owl(hf, family, tmp_path)
    model = loading.load_box_model(str(tmp_path), Runtime())
    assert model.faintest <= 0.1 < model.threshold
