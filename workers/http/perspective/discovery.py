"""The document from which Google's client libraries build themselves."""

from typing import Any

_STRING = {"type": "string"}
_BOOLEAN = {"type": "boolean"}
_NUMBER = {"type": "number", "format": "float"}
_INTEGER = {"type": "integer", "format": "int32"}
_STRINGS = {"type": "array", "items": _STRING}
_SCORES = {"type": "object", "additionalProperties": {"$ref": "AttributeScores"}}
_REQUEST = {
    "comment": {"$ref": "TextEntry"},
    "context": {"type": "object", "additionalProperties": {"type": "any"}},
    "languages": _STRINGS,
    "clientToken": _STRING,
    "communityId": _STRING,
    "sessionId": _STRING,
}
_RESPONSE = {"detectedLanguages": _STRINGS, "clientToken": _STRING}
_MESSAGES = {
    "TextEntry": {"text": _STRING, "type": _STRING},
    "Score": {"value": _NUMBER, "type": _STRING},
    "SpanScore": {"begin": _INTEGER, "end": _INTEGER, "score": {"$ref": "Score"}},
    "AttributeScores": {
        "summaryScore": {"$ref": "Score"},
        "spanScores": {"type": "array", "items": {"$ref": "SpanScore"}},
    },
    "AttributeParameters": {"scoreType": _STRING, "scoreThreshold": _NUMBER},
    "AnalyzeCommentRequest": {
        **_REQUEST,
        "requestedAttributes": {
            "type": "object",
            "additionalProperties": {"$ref": "AttributeParameters"},
        },
        "spanAnnotations": _BOOLEAN,
        "doNotStore": _BOOLEAN,
        "dropUnsupportedAttributes": _BOOLEAN,
    },
    "AnalyzeCommentResponse": {**_RESPONSE, "attributeScores": _SCORES, "languages": _STRINGS},
    "SuggestCommentScoreRequest": {**_REQUEST, "attributeScores": _SCORES},
    "SuggestCommentScoreResponse": {**_RESPONSE, "requestedLanguages": _STRINGS},
}
_METHODS = {"analyze": "AnalyzeComment", "suggestscore": "SuggestCommentScore"}


def discovery_document(root_url: str) -> dict[str, Any]:
    methods = {
        name: {
            "id": f"commentanalyzer.comments.{name}",
            "path": f"v1alpha1/comments:{name}",
            "httpMethod": "POST",
            "parameters": {},
            "parameterOrder": [],
            "request": {"$ref": f"{message}Request"},
            "response": {"$ref": f"{message}Response"},
        }
        for name, message in _METHODS.items()
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "title": "douse",
        "protocol": "rest",
        "rootUrl": root_url,
        "baseUrl": root_url,
        "servicePath": "",
        "batchPath": "batch",
        "parameters": {name: {**_STRING, "location": "query"} for name in ("key", "alt")},
        "resources": {"comments": {"methods": methods}},
        "schemas": {
            name: {"id": name, "type": "object", "properties": properties}
            for name, properties in _MESSAGES.items()
        },
    }
