"""Where each provider's requests go, and with which key. Nothing is sent."""

from types import SimpleNamespace

import pytest

from proctor import ProctorError
from proctor.contrib.ray.spec import service_variables
from proctor.gateway.llm.models import choose_model, endpoint_of, key_variables, require_allowed, variables_in_use
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.types import ProviderRequest
from proctor.records.access import ChosenModel, ModelAccess, Network
from proctor.records.secrets import named_secrets

AZURE = "https://lab.openai.azure.com"
DEPLOYMENT = f"{AZURE}/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview"
FOUNDRY = "https://lab.services.ai.azure.com"
AWS = {"AWS_REGION": "eu-west-1"}
RUNTIME, MANTLE = "https://bedrock-runtime.eu-west-1.amazonaws.com", "https://bedrock-mantle.eu-west-1.api.aws"
GOOGLE = {"GOOGLE_CLOUD_PROJECT": "lab"}
PLACE = {"azure": {"AZURE_BASE_URL": AZURE}, "bedrock": AWS, "vertex": GOOGLE}


def written(spec, api=None, alias=None):
    model = choose_model(spec, None, alias)
    request = ProviderRequest(endpoint_of(model), api or model.apis[0], {"model": model.name}, {})
    return PROVIDERS.get(model.provider).write(request)


@pytest.mark.parametrize(
    ("spec", "api", "given", "url"),
    [
        ("gemini/g", "chat", {}, "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
        ("gemini/models/g", "gemini", {}, "https://generativelanguage.googleapis.com/v1beta/models/g:generateContent"),
        (
            "gemini/g",
            "chat",
            {"GEMINI_BASE_URL": "https://p.test/v1beta/"},
            "https://p.test/v1beta/openai/chat/completions",
        ),
        ("openrouter/a/b", "messages", {}, "https://openrouter.ai/api/v1/messages"),
        ("deepseek/d", "responses", {}, "https://api.deepseek.com/responses"),
        (
            "deepseek/d",
            "messages",
            {"DEEPSEEK_BASE_URL": "https://api.deepseek.com/v1"},
            "https://api.deepseek.com/anthropic/v1/messages",
        ),
        (
            "groq/g",
            "chat",
            {"GROQ_BASE_URL": "https://api.groq.com"},
            "https://api.groq.com/openai/v1/chat/completions",
        ),
        ("mistral/m", "embeddings", {}, "https://api.mistral.ai/v1/embeddings"),
        ("together/a/b", "completions", {}, "https://api.together.ai/v1/completions"),
        ("openai/m", "chat", {"OPENAI_BASE_URL": "http://p.test:1"}, "http://p.test:1/chat/completions"),
        ("openai/m", "embeddings", {"OPENAI_BASE_URL": "http://p/embeddings"}, "http://p/embeddings/embeddings"),
        ("gemini/m", "chat", {"GEMINI_BASE_URL": "http://p.test/v1"}, "http://p.test/v1/chat/completions"),
        ("vllm/m", "chat", {"VLLM_BASE_URL": "http://p.test:1"}, "http://p.test:1/v1/chat/completions"),
        ("ollama/m", "chat", {"OLLAMA_HOST": "0.0.0.0"}, "http://localhost:11434/v1/chat/completions"),
        ("ollama/m", "chat", {"OLLAMA_HOST": ":7"}, "http://localhost:7/v1/chat/completions"),
        ("ollama/m", "messages", {"OLLAMA_HOST": "[::1]:7"}, "http://[::1]:7/v1/messages"),
        ("ollama/m", "chat", {"OLLAMA_HOST": "https://p.test"}, "https://p.test/v1/chat/completions"),
        ("azure/d", "chat", {"AZURE_OPENAI_ENDPOINT": f"{AZURE}/"}, f"{AZURE}/openai/v1/chat/completions"),
        ("azure/d", "responses", {"AZURE_BASE_URL": f"{AZURE}/openai/v1/"}, f"{AZURE}/openai/v1/responses"),
        (
            "azure/d",
            "chat",
            {"AZURE_BASE_URL": f"{AZURE}/openai/responses?api-version=1"},
            f"{AZURE}/openai/v1/chat/completions",
        ),
        ("azure/d", "chat", {"AZURE_BASE_URL": f"{FOUNDRY}/api/projects/p"}, f"{FOUNDRY}/openai/v1/chat/completions"),
        ("azure/d", "chat", {"AZURE_BASE_URL": DEPLOYMENT}, DEPLOYMENT),
        ("azure/d", "responses", {"AZURE_BASE_URL": DEPLOYMENT}, f"{AZURE}/openai/v1/responses"),
        ("openai/d", "chat", {"OPENAI_BASE_URL": DEPLOYMENT}, DEPLOYMENT),
        ("azure/claude-x", None, {"AZURE_BASE_URL": FOUNDRY}, f"{FOUNDRY}/anthropic/v1/messages"),
        ("azure/d", None, {"AZURE_BASE_URL": f"{FOUNDRY}/anthropic/v1/messages"}, f"{FOUNDRY}/anthropic/v1/messages"),
        ("bedrock/eu.anthropic.claude-x-v1:0", None, AWS, f"{RUNTIME}/model/eu.anthropic.claude-x-v1:0/invoke"),
        (
            "bedrock/arn:aws:bedrock:eu-west-1:1:application-inference-profile/p",
            None,
            {},
            f"{RUNTIME}/model/arn:aws:bedrock:eu-west-1:1:application-inference-profile%2Fp/invoke",
        ),
        ("bedrock/anthropic.claude-opus-5-5", None, AWS, f"{MANTLE}/anthropic/v1/messages"),
        ("bedrock/openai.gpt-5.6-sol", "responses", AWS, f"{MANTLE}/openai/v1/responses"),
        ("bedrock/openai.gpt-oss-120b", None, AWS, f"{MANTLE}/v1/chat/completions"),
        ("bedrock/openai.gpt-oss-120b-1:0", None, AWS, f"{RUNTIME}/openai/v1/chat/completions"),
        (
            "vertex/g",
            "gemini",
            GOOGLE,
            "https://aiplatform.googleapis.com/v1beta1/projects/lab/locations/global/publishers/google/models/g:generateContent",
        ),
        (
            "vertex/g",
            None,
            GOOGLE | {"GOOGLE_CLOUD_LOCATION": "eu"},
            "https://aiplatform.eu.rep.googleapis.com/v1/projects/lab/locations/eu/endpoints/openapi/chat/completions",
        ),
        (
            "vertex/claude-x@1",
            None,
            GOOGLE | {"CLOUD_ML_REGION": "us-east5"},
            "https://us-east5-aiplatform.googleapis.com/v1/projects/lab/locations/us-east5/publishers/anthropic/models/claude-x@1:rawPredict",
        ),
    ],
)
def test_the_address_of_a_request(variables, spec, api, given, url):
    variables(**given, **{f"{spec.partition('/')[0].upper()}_API_KEY": "key"})
    assert written(spec, api).url == url


@pytest.mark.parametrize("end", ["", "/"])
@pytest.mark.parametrize(
    ("spec", "host", "paths"),
    [
        ("openai/m", "https://api.openai.com", ["/v1", "/v1/chat/completions", "/v1/responses", "/v1/embeddings"]),
        ("anthropic/m", "https://api.anthropic.com", ["/v1", "/v1/messages"]),
        (
            "gemini/m",
            "https://generativelanguage.googleapis.com",
            ["/v1beta", "/v1beta/openai", "/v1beta/openai/chat/completions", "/v1beta/models/m:generateContent"],
        ),
        ("openrouter/m", "https://openrouter.ai", ["/api", "/api/v1", "/api/v1/chat/completions", "/api/v1/messages"]),
        ("deepseek/m", "https://api.deepseek.com", ["/chat/completions"]),
        ("groq/m", "https://api.groq.com", ["/openai", "/openai/v1", "/openai/v1/chat/completions"]),
        ("mistral/m", "https://api.mistral.ai", ["/v1", "/v1/chat/completions"]),
        ("together/m", "https://api.together.ai", ["/v1", "/v1/completions"]),
        ("vllm/m", "http://localhost:8000", ["/v1", "/v1/chat/completions"]),
        ("ollama/m", "http://localhost:11434", ["/v1", "/api", "/api/chat", "/api/generate"]),
        ("bedrock/eu.anthropic.claude-x", RUNTIME, ["/openai/v1/chat/completions", "/model/eu.anthropic.x/invoke"]),
        ("bedrock/anthropic.claude-x", MANTLE, ["/v1", "/anthropic", "/anthropic/v1/messages"]),
        (
            "vertex/m",
            "https://aiplatform.googleapis.com",
            [
                "/v1",
                "/v1/projects/lab/locations/global/endpoints/openapi/chat/completions",
                "/v1/projects/lab/locations/global/publishers/google/models/m:generateContent",
            ],
        ),
    ],
)
def test_an_address_may_be_cut_anywhere_between_the_host_and_a_whole_endpoint(variables, spec, host, paths, end):
    prefix = spec.partition("/")[0].upper()
    variables(**AWS, **GOOGLE, **{f"{prefix}_API_KEY": "key"})
    usual = written(spec).url
    for path in ("", *paths):
        variables(**{f"{prefix}_BASE_URL": host + path + end})
        assert written(spec).url == usual, path


@pytest.mark.parametrize(
    ("spec", "pasted"),
    [
        ("openai/m", "https://api.openai.com/v1/models"),
        ("gemini/m", "https://generativelanguage.googleapis.com/v1"),
        ("gemini/m", "https://generativelanguage.googleapis.com/v1/models/m:generateContent"),
        ("azure/m", f"{AZURE}/v1"),
        ("openrouter/m", "https://openrouter.ai/v1"),
        ("groq/m", "https://api.groq.com/v1/"),
        ("deepseek/m", "https://api.deepseek.com/anthropic"),
        ("deepseek/m", "https://api.deepseek.com/anthropic/v1/messages"),
        ("deepseek/m", "https://api.deepseek.com/beta"),
        ("deepseek/m", "https://api.deepseek.com/beta/completions"),
    ],
)
def test_another_address_on_the_providers_own_host_reaches_every_api(variables, spec, pasted):
    provider = spec.partition("/")[0]
    variables(**PLACE.get(provider, {}), **{f"{provider.upper()}_API_KEY": "key"})
    usual = {api: written(spec, api).url for api in choose_model(spec, None).apis}
    variables(**{f"{provider.upper()}_BASE_URL": pasted})
    assert {api: written(spec, api).url for api in usual} == usual


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ("bedrock/anthropic.claude-x", "/anthropic/v1/messages"),
        ("bedrock/eu.anthropic.claude-x", "/model/eu.anthropic.claude-x/invoke"),
        ("bedrock/openai.gpt-oss-120b", "/v1/chat/completions"),
        ("vertex/g", "/v1/projects/lab/locations/global/endpoints/openapi/chat/completions"),
        ("vertex/claude-x", "/v1/projects/lab/locations/global/publishers/anthropic/models/claude-x:rawPredict"),
        ("groq/m", "/v1/chat/completions"),
        ("azure/m", "/v1/chat/completions"),
    ],
)
@pytest.mark.parametrize("proxy", ["https://p.test", "https://p.test/cloud"])
def test_a_proxys_address_may_end_in_v1(variables, spec, proxy, path):
    prefix = spec.partition("/")[0].upper()
    variables(**GOOGLE, **{f"{prefix}_BASE_URL": f"{proxy}/v1", f"{prefix}_API_KEY": "key"})
    assert written(spec).url == proxy + path


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("GOOGLE_GEMINI_BASE_URL", ""),
        ("GEMINI_BASE_URL", ""),
        ("GEMINI_BASE_URL", "/v1beta"),
        ("GEMINI_BASE_URL", "/v1beta/openai"),
    ],
)
def test_gemini_behind_a_proxy_with_a_path(variables, variable, path):
    variables(**{variable: f"https://p.test/gemini{path}"})
    assert written("gemini/g", "chat").url == "https://p.test/gemini/v1beta/openai/chat/completions"
    assert written("gemini/g", "gemini").url == "https://p.test/gemini/v1beta/models/g:generateContent"


@pytest.mark.parametrize("provider", PROVIDERS.builtin_names())
def test_a_provider_gets_its_own_key_alone(variables, provider):
    variables(**PLACE.get(provider, {}), GOOGLE_API_KEY="key-of-google")
    variables(**{f"{name.upper()}_API_KEY": f"key-of-{name}" for name in PROVIDERS.builtin_names()})
    keys = {value.removeprefix("Bearer ") for value in written(f"{provider}/m").headers.values() if "key-of" in value}
    assert keys == {f"key-of-{provider}"}
    assert choose_model(f"{provider}/m", None).is_official == (provider not in ("vllm", "ollama"))


@pytest.mark.parametrize(
    ("provider", "variable"),
    [("gemini", "GOOGLE_API_KEY"), ("azure", "AZURE_OPENAI_API_KEY"), ("bedrock", "AWS_BEARER_TOKEN_BEDROCK")],
)
def test_the_key_of_a_providers_sdk_is_read_forwarded_and_withheld(variables, provider, variable):
    variables(**PLACE.get(provider, {}), **{variable: "the-key"})
    model = choose_model(f"{provider}/m", None)
    assert (endpoint_of(model).key, endpoint_of(model).key_variable) == ("the-key", variable)
    assert variable in variables_in_use(model)
    assert "AWS_SECRET_ACCESS_KEY" not in variables_in_use(model)
    with pytest.raises(ProctorError, match=f"The gateway holds {variable}"):
        named_secrets([variable], key_variables([model.id]))


def test_a_cluster_is_sent_only_the_key_in_use(variables):
    variables(GEMINI_API_KEY="used", GEMINI_API_KEY_OF_WORK="another", GOOGLE_API_KEY="unused")
    plan = SimpleNamespace(models=ModelAccess(model=choose_model("gemini/m", None)), network=Network(), otel=False)
    sent = service_variables(plan, variables_in_use)
    assert {name: value for name, value in sent.items() if "KEY" in name} == {"GEMINI_API_KEY": "used"}


def test_cloud_credentials_are_withheld_only_where_the_model_could_use_them():
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PROCTOR_MODEL_FAST_API_KEY"):
        with pytest.raises(ProctorError, match="The gateway holds"):
            named_secrets([name], key_variables(["bedrock/m"]))
    assert named_secrets(["AWS_SECRET_ACCESS_KEY"], key_variables(["groq/m"])) == {"AWS_SECRET_ACCESS_KEY": ""}


@pytest.mark.parametrize(
    ("spec", "given", "advice"),
    [
        ("grok/m", {}, "Did you mean.*groq"),
        ("mistral/m", {"OPENAI_API_KEY": "key"}, "Set MISTRAL_API_KEY"),
        ("azure/m", {"AZURE_API_KEY": "key"}, "Set AZURE_BASE_URL"),
        ("azure/m", {"AZURE_BASE_URL": AZURE}, "Set AZURE_API_KEY"),
        ("azure/m", {"AZURE_BASE_URL": DEPLOYMENT.partition("?")[0]}, "lacks its .api-version"),
        ("azure/m", {"AZURE_BASE_URL": f"{DEPLOYMENT}&api-key=k"}, "put any key in AZURE_API_KEY"),
        ("groq/m", {"GROQ_BASE_URL": "https://p.test?api-version=1"}, "not a plain address"),
        ("ollama/m", {"OLLAMA_HOST": "box:port"}, "OLLAMA_HOST is not a plain address"),
        ("bedrock/m", {"BEDROCK_API_KEY": "key"}, "Set AWS_REGION"),
        ("bedrock/m", {"BEDROCK_API_KEY": "key", "AWS_REGION": "p.test/"}, "Set AWS_REGION"),
        ("bedrock/m", AWS, "Set BEDROCK_API_KEY; or AWS_ACCESS_KEY_ID"),
        ("bedrock/m", AWS | {"AWS_PROFILE": "absent"}, "AWS_PROFILE.*ProfileNotFound"),
        ("vertex/m", {"VERTEX_API_KEY": "key"}, "Set GOOGLE_CLOUD_PROJECT"),
        ("vertex/m", GOOGLE | {"GOOGLE_API_KEY": "key"}, "Set VERTEX_API_KEY or GOOGLE_APPLICATION_CREDENTIALS"),
        ("vertex/m", GOOGLE | {"GOOGLE_APPLICATION_CREDENTIALS": "absent.json"}, "Could not use the Google"),
        ("vertex/m", GOOGLE | {"GOOGLE_CLOUD_LOCATION": "p.test/"}, "GOOGLE_CLOUD_LOCATION is not"),
    ],
)
def test_what_is_missing_is_named(variables, spec, given, advice):
    variables(**given)
    with pytest.raises(ProctorError, match=advice):
        choose_model(spec, None)


@pytest.mark.parametrize(
    ("provider", "host", "is_official"),
    [
        ("azure", "lab.cognitiveservices.azure.com", True),
        ("azure", "lab.westus.cloudapp.azure.com", False),
        ("azure", "lab.openai.azure.com.p.test", False),
        ("bedrock", "bedrock-runtime-fips.us-gov-west-1.amazonaws.com", True),
        ("bedrock", "vpce-0a-b.bedrock-runtime.us-east-1.vpce.amazonaws.com", True),
        ("bedrock", "bedrock-runtime.s3-us-west-2.amazonaws.com", False),
        ("bedrock", "a1.execute-api.us-east-1.amazonaws.com", False),
        ("vertex", "europe-west4-aiplatform.googleapis.com", True),
        ("vertex", "us-east5-aiplatform.storage.googleapis.com", False),
        ("together", "api.together.xyz", True),
        ("openrouter", "eu.openrouter.ai", True),
        ("openrouter", "notopenrouter.ai", False),
        ("ollama", "ollama.com", False),
        ("vllm", "localhost", False),
    ],
)
def test_which_hosts_are_a_providers_own(variables, provider, host, is_official):
    variables(**GOOGLE, **{f"{provider.upper()}_BASE_URL": f"https://{host}", f"{provider.upper()}_API_KEY": "key"})
    assert (
        ChosenModel.model_validate_json(choose_model(f"{provider}/m", None).model_dump_json()).is_official
        is is_official
    )


def test_an_alias_with_its_own_address_never_gets_the_providers_key(variables, monkeypatch):
    variables(**AWS, GROQ_API_KEY="of-groq", AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
    assert written("groq/m", alias="my-fast").headers == {"authorization": "Bearer of-groq"}
    variables(PROCTOR_MODEL_MY_FAST_BASE_URL="https://api.groq.com")
    assert written("groq/m", alias="my-fast").headers == {"authorization": "Bearer of-groq"}

    variables(PROCTOR_MODEL_MY_FAST_BASE_URL="https://p.test/v1")
    assert written("groq/m", alias="my-fast").headers == {}
    assert endpoint_of(choose_model("bedrock/m", None, "my-fast")).secrets == []
    for spec, name in (("groq/m", "GROQ_API_KEY"), ("bedrock/m", "AWS_SECRET_ACCESS_KEY")):
        assert name in variables_in_use(choose_model(spec, None))
        assert name not in variables_in_use(choose_model(spec, None, "my-fast"))
    variables(PROCTOR_MODEL_MY_FAST_API_KEY="own")
    assert written("groq/m", alias="my-fast").headers == {"authorization": "Bearer own"}

    model = choose_model("groq/m", None, "my-fast")
    monkeypatch.delenv("PROCTOR_MODEL_MY_FAST_BASE_URL")
    with pytest.raises(ProctorError, match="Set PROCTOR_MODEL_MY_FAST_BASE_URL as it was"):
        endpoint_of(model)


def test_one_deployment_cannot_stand_for_two_models(variables):
    variables(AZURE_BASE_URL=DEPLOYMENT, AZURE_API_KEY="key")
    large, small = choose_model("azure/large", None), choose_model("azure/small", None)
    require_allowed([large, large], "none")
    with pytest.raises(ProctorError, match="would answer for both azure/large and azure/small"):
        require_allowed([large, small], "none")


def test_a_model_that_a_package_served_under_a_name_now_built_in_is_still_read(variables):
    facts = {"official_host": None, "apis": ["chat"], "price": None}
    stored = ChosenModel.model_validate({"provider": "ollama", "name": "m", "server": "box", "provider_facts": facts})
    variables(OLLAMA_BASE_URL="http://box:7")
    assert (str(stored), stored.apis, endpoint_of(stored).base_url) == ("ollama/m at box", ("chat",), "http://box:7/v1")
