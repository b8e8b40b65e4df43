import pytest

from rowmill import Entity, Field, OptionError, WriteError

ENTITY = Entity([Field("n", "INT", min=0)], key="n")


def test_an_entity_is_saved_in_a_new_folder_under_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    ENTITY.save("~/contracts/a.yaml")
    assert Entity.load(tmp_path / "contracts/a.yaml") == Entity.load("~/contracts/a.yaml") == ENTITY


def test_from_dict_leaves_its_argument_alone():
    content = ENTITY.to_dict()
    assert (Entity.from_dict(content), content) == (ENTITY, ENTITY.to_dict())


def test_mistakes_are_option_errors():
    with pytest.raises(OptionError, match="Did you mean 'type'"):
        ENTITY.with_field("n", typ="LONG")
    with pytest.raises(OptionError, match="a list of fields"):
        Entity({"n": "INT"})


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    ENTITY.save("a.yaml")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(WriteError, match="Nothing was changed"):
            Entity([Field("other")]).save("a.yaml")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (Entity.load("a.yaml"), list(tmp_path.iterdir())) == (ENTITY, [tmp_path / "a.yaml"])
