package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// CodeUnexpectedAnswer is the code of a [Problem] that stands for an answer that
// is not the service's own, such as a proxy's error page or a redirect.
const CodeUnexpectedAnswer = "UnexpectedAnswer"

func (p *Problem) Error() string { return p.Code + ": " + p.Detail }

// Decode takes the results of any operation of [Client], and returns the value
// of a successful answer. Any other answer is returned as a [*Problem].
func Decode[T any](response *http.Response, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	value, problem := new(T), new(Problem)
	switch succeeded := response.StatusCode/100 == 2; {
	case response.StatusCode == http.StatusNoContent, succeeded && json.Unmarshal(body, value) == nil:
		return value, nil
	case !succeeded && json.Unmarshal(body, problem) == nil && problem.Code != "":
		problem.Status = response.StatusCode
		return nil, problem
	}
	return nil, &Problem{
		Type: "about:blank", Title: http.StatusText(response.StatusCode), Status: response.StatusCode, Code: CodeUnexpectedAnswer,
		Detail: fmt.Sprintf("The answer, with status %d, is not one of Tenantry's. Check the service's URL.", response.StatusCode),
	}
}
