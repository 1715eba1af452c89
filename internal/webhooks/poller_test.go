package webhooks_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

type bearer string

func (token bearer) Do(call *policy.Request) (*http.Response, error) {
	call.Raw().Header.Set("Authorization", "Bearer "+string(token))
	return call.Next()
}

func TestAzcoresPollerFollowsARequestToItsEnd(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	ctx, requester, often := t.Context(), r.As("requester"), &runtime.PollUntilDoneOptions{Frequency: 20 * time.Millisecond}
	pipeline := runtime.NewPipeline("portal", "v1.0.0", runtime.PipelineOptions{PerRetry: []policy.Policy{bearer(requester.Token)}}, &policy.ClientOptions{Transport: requester.HTTP})
	// Each request awaits approval, so that the poller sees it unfinished at least once.
	begin := func() (*runtime.Poller[api.Request], api.Request) {
		call, err := runtime.NewRequest(ctx, http.MethodPost, requester.URL+"/v1/requests")
		require.NoError(t, err)
		require.NoError(t, runtime.MarshalAsJSON(call, rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Contributor)))
		accepted, err := pipeline.Do(call)
		require.NoError(t, err)
		defer accepted.Body.Close()
		poller, err := runtime.NewPoller[api.Request](accepted, pipeline, nil)
		require.NoError(t, err)
		polled, err := poller.Poll(ctx)
		require.NoError(t, err)
		defer polled.Body.Close()
		require.False(t, poller.Done())
		var waiting api.Request
		require.NoError(t, runtime.UnmarshalAsJSON(polled, &waiting))
		return poller, waiting
	}
	failure := func(poller *runtime.Poller[api.Request]) string {
		_, err := poller.PollUntilDone(ctx, often)
		var ended *azcore.ResponseError
		require.ErrorAs(t, err, &ended)
		return ended.ErrorCode
	}

	poller, waiting := begin()
	r.As("approver").Approve(waiting)
	done, err := poller.PollUntilDone(ctx, often)
	require.NoError(t, err)
	require.Equal(t, waiting.ID, done.ID)
	require.Equal(t, api.RequestStatusSucceeded, done.Status)

	poller, waiting = begin()
	r.As("approver").Do(http.MethodPost, "/v1/requests/"+waiting.ID+"/reject", api.RejectionInput{Reason: "No"})
	require.Equal(t, "Rejected", failure(poller))

	poller, waiting = begin()
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest, Body: `{"error":{"code":"InvalidPrincipalId","message":"No."}}`})
	r.As("approver").Approve(waiting)
	code := failure(poller)
	failed := requester.Request(waiting.ID)
	require.Equal(t, api.RequestStatusFailed, failed.Status)
	require.Equal(t, failed.Error.Code, code)
}
