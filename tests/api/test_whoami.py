from tests.api.harness import KEYS, bearer, cli


def test_the_service_says_whose_key_is_in_use(service, client, monkeypatch):
    ada = service.http.get("/v1/whoami", headers=bearer("ada")).json()
    assert ada == {"name": "ada", "admin": False, "has_key": True}
    assert client.whoami().admin
    assert service.http.get("/v1/whoami", headers={"Authorization": "Bearer x"}).status_code == 401
    monkeypatch.setenv("SCRIMMAGE_API_KEY", KEYS["bo"])
    assert cli("whoami").stdout == "bo\n"


def test_without_keys_everyone_is_the_admin(make_service):
    found = make_service(api_key=None, api_keys=[]).http.get("/v1/whoami").json()
    assert found == {"name": "admin", "admin": True, "has_key": False}
