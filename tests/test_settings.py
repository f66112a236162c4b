import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.settings import PREFIX, Settings, load_settings


def test_an_env_file_from_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfXIAO_HEI_RESPONDER = Qwen \r\n\r\n")
    assert load_settings().provider == "qwen"


def test_a_bad_value_names_its_setting(monkeypatch):
    monkeypatch.setenv("XIAO_HEI_VLM_TICK_HZ", "fast")
    with pytest.raises(InputError, match="XIAO_HEI_VLM_TICK_HZ"):
        load_settings()


def test_an_unknown_name_gets_the_nearest_known_one(monkeypatch, caplog):
    monkeypatch.setenv("XIAO_HEI_RESPONDR", "qwen")
    load_settings()
    assert "Did you mean XIAO_HEI_RESPONDER?" in caplog.text


def test_what_is_stored_holds_no_key(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "secret-1")
    monkeypatch.setenv("XIAO_HEI_QWEN_VLLM_BASE_URL", "http://me:secret-2@127.0.0.1:1/v1")
    settings = load_settings()
    assert settings.secrets() == ["secret-1"]
    assert "secret" not in str(settings.public())


def test_every_setting_is_documented(root):
    page = (root / "docs" / "settings.md").read_text()
    assert PREFIX in page
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []


@pytest.mark.parametrize("home", ["~", "$HOME", "${HOME}"])
def test_the_home_folder_is_expanded_in_every_path(tmp_path, monkeypatch, home):
    monkeypatch.setenv("HOME", str(tmp_path))
    names = [name for name in Settings.model_fields if name.endswith(("_dir", "_model"))]
    (tmp_path / ".env").write_text("".join(f"{PREFIX}{name}={home}/x\n" for name in names))
    settings = load_settings()
    assert {str(getattr(settings, name)) for name in names} == {str(tmp_path / "x")}


def test_the_home_of_an_unknown_user_is_refused(monkeypatch):
    monkeypatch.setenv("XIAO_HEI_VLM_LOG_DIR", "~runs")
    with pytest.raises(InputError, match="XIAO_HEI_VLM_LOG_DIR: ~runs names no user"):
        load_settings()
