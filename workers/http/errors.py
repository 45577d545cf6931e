from .refusals import Refusal as Refusal
