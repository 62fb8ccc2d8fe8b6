"""Each service's way to say no."""

from dataclasses import dataclass

ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


@dataclass
class Error:
    message: object
    status: int = 400
    code: str | None = None
    param: str | None = None
    extra: dict | None = None

    def body(self, request):
        service, message, status = request.service, self.message, self.status
        kind = "invalid_request_error" if status < 500 else "server_error"
        if request.action.startswith("invoke"):
            return {"message": message}
        if request.protocol == "messages" and (service != "vertex" or status == 400):
            kind = ANTHROPIC_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
            return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_011"}
        if service in ("gemini", "vertex"):
            error = {"error": {"code": status, "message": message, "status": GOOGLE_STATUSES.get(status, "INTERNAL")}}
            return [error] if request.protocol == "chat" else error
        if service == "mistral":
            kind = "invalid_request_message_order" if self.code == "3230" else kind
            return {"object": "error", "message": message, "type": kind, "param": None, "code": self.code}
        if service == "openrouter":
            return {"error": {"message": message, "code": status}}
        if service == "vllm":
            kind = "NotFoundError" if status == 404 else "BadRequestError"
            return {"error": {"message": message, "type": kind, "param": self.param, "code": status}}
        error = {"message": message, "type": kind, "param": self.param, "code": self.code}
        return {"error": error | (self.extra or {})}


def wrong_key(request, key):
    if request.service == "gemini":
        return Error("API key not valid. Please pass a valid API key.")
    if request.service == "vertex":
        return Error("Request had invalid authentication credentials. Expected OAuth 2 access token.", 401)
    if request.service == "bedrock":
        return Error("Authentication failed: Please make sure your API Key is valid.", 403)
    if request.service == "anthropic":
        return Error("invalid x-api-key", 401)
    return Error(f"Incorrect API key provided: {key}", 401, "invalid_api_key")


def unknown_model(request):
    name, service = request.name, request.service
    if service == "bedrock":
        return Error("The provided model identifier is invalid.")
    if service == "vertex":
        return Error(f"Publisher Model `{name}` was not found or your project does not have access to it.", 404)
    if service == "gemini":
        text = f"models/{name} is not found for API version v1beta, or is not supported for generateContent."
        return Error(f"{text} Call ListModels to see the list of available models and their supported methods.", 404)
    if service == "azure":
        return Error("The API deployment for this resource does not exist.", 404, "DeploymentNotFound")
    if service == "ollama":
        return Error(f"model '{name}' not found", 404)
    if service == "openrouter":
        return Error(f"{name} is not a valid model ID")
    if service == "mistral":
        return Error(f"Invalid model: {name}", code="1500")
    if service == "deepseek":
        return Error("Model Not Exist", code="invalid_request_error")
    if request.protocol == "messages":
        return Error(f"model: {name}", 404)
    if request.protocol == "responses":
        return Error(f"The requested model '{name}' does not exist.", 400, "model_not_found", "model")
    return Error(f"The model `{name}` does not exist or you do not have access to it.", 404, "model_not_found")


def too_long(request, limit):
    size, service = request.size, request.service
    if request.protocol == "messages":
        return Error(f"prompt is too long: {size} tokens > {limit} maximum")
    if service in ("gemini", "vertex"):
        return Error(f"The input token count ({size}) exceeds the maximum number of tokens allowed ({limit}).")
    if service == "mistral":
        text = (
            f"Prompt contains {size} tokens and 0 draft tokens, too large for model with {limit} maximum context length"
        )
        return Error(text, code="3051")
    if service == "together":
        return Error(f"The input ({size} tokens) is longer than the model's context length ({limit} tokens).")
    if service in ("openrouter", "deepseek", "vllm"):
        whose = "endpoint" if service == "openrouter" else "model"
        return Error(f"This {whose}'s maximum context length is {limit} tokens. However, you requested {size} tokens.")
    if service == "groq":
        text = "Please reduce the length of the messages or completion."
    elif request.protocol == "responses":
        text = "Your input exceeds the context window of this model. Please adjust your input and try again."
    else:
        text = f"Input tokens exceed the configured limit of {limit} tokens. Your messages resulted in {size} tokens."
    return Error(text, 400, "context_length_exceeded", "input" if request.protocol == "responses" else "messages")


def tool_use_failed(generation):
    text = "Failed to parse tool call arguments as JSON"
    return Error(text, code="tool_use_failed", extra={"failed_generation": generation})
